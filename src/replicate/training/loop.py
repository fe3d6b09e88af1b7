"""The one training loop."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor, nn

from replicate.devices import seed_device
from replicate.errors import InputError
from replicate.progress import progress
from replicate.training.checkpoints import AfterStep, Checkpoints, Snapshots, Training
from replicate.training.optimisers import adam
from replicate.training.precision import true_float32

CHECK_EVERY = 100  # steps between looks at the loss, since each look waits for the device


@dataclass(frozen=True)
class Schedule:
    """A learning rate that rises to ``peak_rate`` and falls again over ``steps``.

    Attributes:
        steps: The number of updates.
        peak_rate: The highest learning rate.
        weight_decay: What the optimiser is given as its weight decay.
        optimiser: ``optimiser(weights, weight_decay)`` makes the optimiser, which must have a
            momentum.
    """

    steps: int
    peak_rate: float
    weight_decay: float = 0.0
    optimiser: Callable[[list[Any], float], torch.optim.Optimizer] = adam

    def __post_init__(self) -> None:
        if self.steps < 1 or not self.peak_rate > 0 or not self.weight_decay >= 0:
            raise InputError(f"need steps >= 1, peak_rate > 0 and weight_decay >= 0, got {self}")


@true_float32()
def train(
    build_model: Callable[[], nn.Module],
    batch_loss: Callable[[nn.Module, Generator], Tensor],
    schedule: Schedule,
    *,
    seed: int = 0,
    device: torch.device | str = "cpu",
    after_step: AfterStep | None = None,
    checkpoints: Checkpoints | None = None,
) -> tuple[nn.Module, np.ndarray]:
    """Build a model and train it. On one CPU, the same seed gives the same weights.

    Args:
        build_model: Makes the untrained model.
        batch_loss: Draws a batch with the generator and returns the model's loss on it.
        schedule: How long and how fast to train.
        seed: Fixes the initial weights and the batches.
        device: Where the model and the generator live.
        after_step: Called with the number of steps taken so far, and the model.
        checkpoints: Saves and restores the training. A ``run.trial`` holds one. What an
            ``after_step`` has done cannot be restored, so a training with one starts again.

    Returns:
        The model in evaluation mode, and the loss at every step.

    Raises:
        FloatingPointError: If the loss stops being finite.
    """
    seed_device(seed, device)
    model = build_model().to(device)
    generator = Generator(device).manual_seed(int(torch.randint(2**62, ())))
    optimiser = schedule.optimiser(list(model.parameters()), schedule.weight_decay)
    rate = torch.optim.lr_scheduler.OneCycleLR(optimiser, schedule.peak_rate, schedule.steps)
    losses = torch.zeros(schedule.steps, device=device)
    steps = progress(schedule.steps, "training")
    if checkpoints is not None:
        training = Training(model, optimiser, rate, generator, losses, after_step)
        steps = checkpoints.remaining(steps, training, seed=seed, **vars(schedule))
    frozen = [part for part in model.modules() if is_frozen(part)]
    for step in steps:
        model.train()
        for part in frozen:  # or its batch statistics would move
            part.eval()
        loss = batch_loss(model, generator)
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


@dataclass(frozen=True)
class Trial:
    """Which seed a training starts from, where it runs and what saves it."""

    seed: int = 0
    device: torch.device | str = "cpu"
    checkpoints: Checkpoints | None = None


class Fit(NamedTuple):
    """A trained network, with its loss at every step."""

    network: Any
    losses: np.ndarray
    snapshots: dict[int, Any]  # the network after so many steps


def fit_model(
    build_model: Callable[[], nn.Module],
    batch_loss: Callable[[Any, Generator], Tensor],
    schedule: Schedule,
    trial: Trial,
    snapshot_steps: Collection[int] = (),
    after_step: AfterStep | None = None,
) -> Fit:
    """Train a model, and return it on the CPU with a copy from each of the ``snapshot_steps``."""
    for step in snapshot_steps:
        if not 1 <= step <= schedule.steps:
            raise ValueError(f"snapshot_steps must be from 1 to {schedule.steps}, got {step}")
    snapshots = Snapshots(snapshot_steps)
    # A checkpoint can restore the snapshots, but not what the caller's function has done. So
    # ``train`` must see a plain ``Snapshots`` only if there is nothing else to call.
    callback = snapshots if after_step is None else _one_after_another(after_step, snapshots)
    model, losses = train(build_model, batch_loss, schedule, after_step=callback, **vars(trial))
    model.zero_grad()
    return Fit(model.cpu(), losses, snapshots.models)


@torch.no_grad()
@true_float32()
def embed(model: nn.Module, inputs: np.ndarray | Tensor, batch: int = 512) -> np.ndarray:
    """Return the model's outputs for all inputs, in evaluation mode, a batch at a time."""
    model.eval()
    device = next(model.parameters()).device
    parts = torch.as_tensor(inputs).split(batch)
    return torch.cat([model(part.to(device)) for part in parts]).cpu().numpy()


def is_frozen(model: nn.Module) -> bool:
    """Return whether the model has weights, and none of them can learn."""
    learns = [weights.requires_grad for weights in model.parameters()]
    return len(learns) > 0 and not any(learns)


def _one_after_another(first: AfterStep, second: AfterStep) -> AfterStep:
    def both(step: int, model: nn.Module) -> None:
        first(step, model)
        second(step, model)

    return both


def _check_finite(losses: Tensor) -> None:
    if not losses.isfinite().all():
        step = int((~losses.isfinite()).nonzero()[0]) + 1
        raise FloatingPointError(f"the loss is not finite at step {step}: lower the learning rate")
