"""Training a model that has a loss of its own, on random batches of samples."""

from collections.abc import Callable, Collection
from copy import deepcopy
from typing import Any

import torch
from torch import Generator, Tensor, nn

from replicate.checkpoints import kept
from replicate.experiments.siamese import Fit
from replicate.training import Schedule, train


def fit_on_batches(
    build: Callable[[], nn.Module],
    samples: Tensor,
    batch: int,
    schedule: Schedule,
    seed: int,
    device: torch.device,
    snapshot_steps: Collection[int] = (),
) -> Fit:
    """Minimise ``model.loss(samples[rows], rows, generator)``. Samples may be stored as float16."""
    if not 2 <= batch <= len(samples):
        raise ValueError(f"need a batch from 2 to {len(samples)}, got {batch}")
    on_device, snapshots = samples.to(device), kept({})

    def batch_loss(model: Any, generator: Generator) -> Tensor:
        # Every batch is full and has no sample twice, which would be its own negative.
        rows = torch.randperm(len(samples), generator=generator, device=device)[:batch]
        return model.loss(on_device.index_select(0, rows).float(), rows, generator)

    def keep_snapshot(step: int, model: nn.Module) -> None:
        if step in snapshot_steps:
            snapshots[step] = deepcopy(model).cpu().eval()

    model, losses = train(
        build, batch_loss, schedule, seed=seed, device=device, after_step=keep_snapshot
    )
    return Fit(model.cpu(), losses, snapshots)


@torch.no_grad()
def untrained(build: Callable[[], nn.Module], inputs: Tensor, batch: int, seed: int) -> nn.Module:
    """The model that training starts from, with batch normalisation fitted to the inputs."""
    torch.manual_seed(seed)
    model, generator = build(), Generator().manual_seed(seed)
    for _ in range(40):
        model(inputs[torch.randperm(len(inputs), generator=generator)[:batch]])
    return model.eval()
