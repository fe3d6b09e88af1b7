"""Batches of views, drawn on the device that trains."""

from collections.abc import Callable, Sequence

import torch
from torch import Generator, Tensor

from replicate.errors import InputError

# From a size to each view of a batch, and the samples' rows if they come from a data set.
Batches = Callable[[int, Generator], tuple[Sequence[Tensor], Tensor | None]]


def random_rows(samples: int, size: int, generator: Generator) -> Tensor:
    """Draw a full batch of rows, none twice: a repeated sample would be its own negative."""
    if not 2 <= size <= samples:
        raise InputError(f"need a batch from 2 to {samples}, got {size}")
    return torch.randperm(samples, generator=generator, device=generator.device)[:size]


def random_batches(
    stored: Sequence[Tensor],
    device: torch.device | str,
    augment: Callable[[list[Tensor], Generator], list[Tensor]] | None = None,
) -> Batches:
    """Return a function that draws batches of aligned views, stored as float16 or as bytes."""
    on_device = [view.to(device) for view in stored]
    samples = len(stored[0])

    def draw(size: int, generator: Generator) -> tuple[list[Tensor], Tensor]:
        rows = random_rows(samples, size, generator)
        views = [view.index_select(0, rows).float() for view in on_device]
        if augment is not None:
            views = augment(views, generator)
        return views, rows

    return draw
