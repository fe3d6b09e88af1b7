"""The views of a clip: a frame, a later frame, and the optical flow between them."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from replicate.errors import InputError
from replicate.samplers import integers
from replicate.views.crops import random_crops
from replicate.views.distortion import centred, distorted_colours, grey_of
from replicate.views.flow import optical_flow

GAP = 8  # frames from the first to the later one
CHANNELS = {"frame": 3, "later": 3, "flow": 2 * GAP}


def clip_flow(frames: Tensor) -> Tensor:
    """Return the flow from each of a clip's frames (t, 3, h, w) of bytes to the next."""
    grey = grey_of(frames / 255)
    return optical_flow(grey[:-1], grey[1:])


@dataclass(frozen=True)
class ClipViews:
    """The named views of a clip, each with its own crop."""

    names: tuple[str, ...]  # of CHANNELS; the first is the core
    size: int
    smallest_area: float
    distortion: float

    def __post_init__(self) -> None:
        for name in self.names:
            if name not in CHANNELS:
                raise InputError(f"unknown view {name!r}: choose from {', '.join(CHANNELS)}")

    def stored(self, frames: Tensor) -> list[Tensor]:
        """Return the clips' frames and, if it is a view, their flow, which is computed once.

        Crops are flipped at random, so the flow keeps only the speed of a sideways move.
        """
        if frames.shape[1] <= GAP:
            raise InputError(f"a clip needs more than {GAP} frames, got {frames.shape[1]}")
        if "flow" not in self.names:
            return [frames]
        flow = torch.stack([clip_flow(clip).half() for clip in frames])  # (n, t - 1, 2, h, w)
        flow[:, :, 0].abs_()
        return [frames, flow]

    def drawn(self, stored: list[Tensor], rows: Tensor, generator: Generator) -> list[Tensor]:
        """Draw the views from a random moment of each of these clips."""
        frames = stored[0]
        start = integers(frames.shape[1] - GAP, len(rows), generator)

        def view(name: str) -> Tensor:
            if name == "flow":
                between = start[:, None] + torch.arange(GAP, device=rows.device)
                moves = stored[1][rows[:, None], between].flatten(1, 2).float()
                return random_crops(moves, self.size, self.smallest_area, generator)
            moment = start + GAP if name == "later" else start
            crops = random_crops(frames[rows, moment], self.size, self.smallest_area, generator)
            return centred(distorted_colours(crops, self.distortion, generator))

        return [view(name) for name in self.names]
