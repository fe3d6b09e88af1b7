"""The one training loop."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Generator, Tensor, nn

from replicate.acceleration import fused
from replicate.checkpoints import Training, resumable
from replicate.progress import progress

__all__ = ["Schedule", "embed", "train"]

CHECK_EVERY = 100  # steps between looks at the loss, since each look waits for the device


@dataclass(frozen=True)
class Schedule:
    """Adam, with a learning rate that rises to ``peak_rate`` and falls again over ``steps``."""

    steps: int
    peak_rate: float
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        if self.steps < 1 or not self.peak_rate > 0 or not self.weight_decay >= 0:
            raise ValueError(f"need steps >= 1, peak_rate > 0 and weight_decay >= 0, got {self}")


def train(
    build_model: Callable[[], nn.Module],
    batch_loss: Callable[[nn.Module, Generator], Tensor],
    schedule: Schedule,
    *,
    seed: int = 0,
    device: torch.device | str = "cpu",
    after_step: Callable[[int, nn.Module], None] | None = None,
) -> tuple[nn.Module, np.ndarray]:
    """Build a model and train it. On one CPU, the same seed gives the same weights.

    Args:
        build_model: Makes the untrained model.
        batch_loss: Draws a batch with the generator and returns the model's loss on it.
        schedule: How long and how fast to train.
        seed: Fixes the initial weights and the batches.
        device: Where the model and the generator live.
        after_step: Called with the number of steps taken so far, and the model.

    Returns:
        The model in evaluation mode, and the loss at every step.

    Raises:
        FloatingPointError: If the loss stops being finite.
    """
    torch.manual_seed(seed)
    model = build_model().to(device)
    generator = Generator(device).manual_seed(int(torch.randint(2**62, ())))
    optimiser = fused(torch.optim.Adam(model.parameters(), weight_decay=schedule.weight_decay))
    rate = torch.optim.lr_scheduler.OneCycleLR(optimiser, schedule.peak_rate, schedule.steps)
    losses = torch.zeros(schedule.steps, device=device)
    for step in resumable(
        progress(schedule.steps, "training"),
        Training(model, optimiser, rate, generator, losses),
        watched=after_step is not None,
        seed=seed,
        **vars(schedule),
    ):
        loss = batch_loss(model.train(), generator)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        rate.step()
        losses[step] = loss.detach()
        if step % CHECK_EVERY == 0 or step == schedule.steps - 1:
            _check_finite(losses)
        if after_step is not None:
            after_step(step + 1, model)
    return model.eval(), losses.cpu().numpy()


@torch.no_grad()
def embed(model: nn.Module, inputs: np.ndarray | Tensor, batch: int = 512) -> np.ndarray:
    """The model's outputs for all inputs, in evaluation mode, a batch at a time."""
    device = next(model.eval().parameters()).device
    parts = torch.as_tensor(inputs).split(batch)
    return torch.cat([model(part.to(device)) for part in parts]).cpu().numpy()


def _check_finite(losses: Tensor) -> None:
    if not losses.isfinite().all():
        step = int((~losses.isfinite()).nonzero()[0]) + 1
        raise FloatingPointError(f"the loss is not finite at step {step}: lower the learning rate")
