"""Clips of video and their split. Moving MNIST digits stand in for UCF-101."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import interpolate

from replicate.datasets.storage import Dataset, HeldOut
from replicate.views.crops import resample

SIZE, FRAMES = 32, 10  # of a digit's film
SPEED = 0.75  # pixels a frame
SCALE = 0.8  # of a digit, to leave it room to move
REACH = 4  # pixels from the middle of the frame to the middle of a path, at most, along each axis


class Clips(NamedTuple):
    frames: np.ndarray  # (n, frames, 3, side, side) bytes
    labels: np.ndarray
    groups: np.ndarray  # clips of one group and label were cut from one film


class Filming(NamedTuple):
    training_clips: int = 200
    test_clips: int = 100
    scenery: float = 0.5  # the greatest brightness of the background


def film(digits: Tensor, scenery: float, generator: Generator) -> Tensor:
    """Set each digit (n, 1, 28, 28) moving in a straight line over a still, blotchy background.

    Returns grey frames (n, FRAMES, SIZE, SIZE), from 0 to 1.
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
        x, y = -(middle + (time - FRAMES / 2) * velocity) / (SCALE * SIZE / 2)
        ink = resample(framed, x, y, zoom, zoom, SIZE)
        return ink + (1 - ink) * background

    return torch.cat([frame(time) for time in range(FRAMES)], dim=1).clamp(0, 1)


def filmed(mnist: Dataset, filming: Filming) -> dict[str, np.ndarray]:
    """Moving digits, with the columns of ``load_ucf101``."""
    random, counts = np.random.default_rng(0), filming[:2]
    parts = [random.permutation(np.flatnonzero(mnist["test"] == test)) for test in (False, True)]
    if any(len(part) < count for part, count in zip(parts, counts, strict=True)):
        raise ValueError(f"there are too few digits for {counts[0]} and {counts[1]} clips")
    rows = np.r_[parts[0][: counts[0]], parts[1][: counts[1]]]
    digits = torch.as_tensor(mnist["images"][rows])[:, None]
    grey = (255 * film(digits, filming.scenery, Generator().manual_seed(0))).round().byte()
    columns = {"labels": mnist["labels"][rows], "test": mnist["test"][rows]}
    return columns | {"frames": grey[..., None].numpy().repeat(3, 4), "groups": np.argsort(rows)}


def split_clips(
    dataset: Dataset, side: int, held_out: HeldOut, filming: Filming | None = None
) -> tuple[Clips, Clips]:
    """The official split, or with every third group of training clips as validation clips.

    Frames are squeezed into squares. A data set of digits is filmed first.
    """
    columns = dataset.arrays
    if "frames" not in columns:
        if columns.get("images", np.empty(0)).shape[1:] != (28, 28):
            raise ValueError(f"{dataset.name} needs frames (n, frames, h, w, 3), or MNIST's digits")
        columns = filmed(dataset, filming or Filming())
    train, test = ~columns["test"], columns["test"]
    if held_out == "validation":
        held = columns["groups"] % 3 == 0
        train, test = train & ~held, train & held

    def shrunk(row: np.integer) -> Tensor:
        frames = torch.tensor(columns["frames"][row]).permute(0, 3, 1, 2)
        return interpolate(frames, (side, side), mode="bilinear", antialias=True)

    def clips(chosen: np.ndarray) -> Clips:
        frames = torch.stack([shrunk(row) for row in np.flatnonzero(chosen)]).numpy()
        return Clips(frames, *(np.asarray(columns[name][chosen]) for name in ("labels", "groups")))

    return clips(train), clips(test)
