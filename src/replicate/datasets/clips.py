"""Frames and optical flow of moving MNIST digits, a stand-in for UCF-101."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import interpolate

from replicate.datasets.storage import Dataset, HeldOut
from replicate.views.crops import resample
from replicate.views.flow import optical_flow

VIEWS = {"frame": slice(0, 1), "later": slice(1, 2), "flow": slice(2, 4)}
SIZE = 32
SPEED, GAP = 0.75, 8  # pixels a frame, and frames from the first to the later one
SCALE = 0.8  # of a digit, to leave it room to move
REACH = 4  # pixels from the middle of the frame to the middle of a path, at most, along each axis


class Clips(NamedTuple):
    views: np.ndarray  # (n, 4, SIZE, SIZE), in the order of VIEWS
    labels: np.ndarray


def film(digits: Tensor, scenery: float, generator: Generator) -> Tensor:
    """Set each digit (n, 1, 28, 28) moving in a straight line over a still, blotchy background
    of brightness up to ``scenery``. Returns a frame, a later frame, and the flow at the first.
    """
    count = len(digits)
    heading = 2 * torch.pi * torch.rand(count, generator=generator)
    velocity = SPEED * torch.stack([heading.cos(), heading.sin()])  # (2, n)
    middle = REACH * (2 * torch.rand(2, count, generator=generator) - 1)
    blotches = torch.rand(count, 1, SIZE // 4, SIZE // 4, generator=generator)
    background = scenery * interpolate(blotches, SIZE, mode="bicubic").clamp(0, 1)
    framed = nn.functional.pad(digits, (2, 2, 2, 2))
    zoom = torch.full((count,), 1 / SCALE)

    def frame(time: int) -> Tensor:
        x, y = -(middle + (time - GAP / 2) * velocity) / (SCALE * SIZE / 2)
        ink = resample(framed, x, y, zoom, zoom, SIZE)
        return ink + (1 - ink) * background

    return torch.cat([frame(0), frame(GAP), optical_flow(frame(0), frame(1))], dim=1)


def draw_clips(
    mnist: Dataset, counts: tuple[int, int], scenery: float, held_out: HeldOut, seed: int
) -> tuple[Clips, Clips]:
    """Training clips, and clips of test digits or of other training digits."""
    random, generator = np.random.default_rng(seed), Generator().manual_seed(seed)
    train, spare = np.split(random.permutation(np.flatnonzero(~mnist["test"])), [counts[0]])
    unseen = random.permutation(np.flatnonzero(mnist["test"])) if held_out == "test" else spare
    if len(train) < counts[0] or len(unseen) < counts[1]:
        raise ValueError(f"there are too few digits for {counts[0]} and {counts[1]} clips")

    def clips(rows: np.ndarray) -> Clips:
        digits = torch.as_tensor(mnist["images"][rows])[:, None]
        views = torch.cat([film(part, scenery, generator).half() for part in digits.split(256)])
        return Clips(views.numpy(), np.asarray(mnist["labels"][rows]))

    return clips(train), clips(unseen[: counts[1]])
