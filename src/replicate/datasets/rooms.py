"""Four views of NYU's rooms, and their split."""

from typing import NamedTuple

import numpy as np
import torch
from skimage.util import view_as_blocks
from torch import Tensor

from replicate.datasets.nyu import FOCAL_LENGTH, resized_scene
from replicate.datasets.storage import Dataset, HeldOut
from replicate.views import lab_views
from replicate.views.geometry import surface_normals

VIEWS = {"L": slice(0, 1), "ab": slice(1, 3), "depth": slice(3, 4), "normals": slice(4, 7)}
TILE = 40  # pixels


class Rooms(NamedTuple):
    views: np.ndarray  # (n, 7, h, w) float16, in the order of VIEWS
    labels: np.ndarray  # (n, h, w)


def split_rooms(nyu: Dataset, height: int, held_out: HeldOut) -> tuple[Rooms, Rooms]:
    """The official split, or with a fifth of the training scenes as validation scenes.

    Those come in runs of ten, since neighbouring scenes often show one room.
    """
    if height % 24:
        raise ValueError(f"height must be a multiple of 24, got {height}")
    width = height * 4 // 3
    train, test = np.flatnonzero(~nyu["test"]), np.flatnonzero(nyu["test"])
    if held_out == "validation":
        held = np.arange(len(train)) // 10 % 5 == 0
        train, test = train[~held], train[held]

    def rooms(rows: np.ndarray) -> Rooms:
        views = np.empty((len(rows), 7, height, width), np.float16)
        labels = np.empty((len(rows), height, width), np.uint8)
        for place, row in enumerate(rows):
            scene = (nyu["images"][row], nyu["depth"][row], nyu["labels"][row])
            image, depth, labels[place] = resized_scene(*scene, (width, height))
            views[place] = four_views(torch.tensor(image), torch.tensor(depth))
        return Rooms(views, labels)

    return rooms(train), rooms(test)


def paired_tiles(nyu: Dataset, test: bool, scenes: int | None = None) -> list[np.ndarray]:
    """Each scene's twelve squares: as photographs, and as log depth less the square's mean."""
    photographs, reliefs = [], []
    for row in np.flatnonzero(nyu["test"] == test)[:scenes]:
        scene = (nyu["images"][row], nyu["depth"][row], nyu["labels"][row])
        image, depth, _ = resized_scene(*scene, (4 * TILE, 3 * TILE))
        photographs += list(view_as_blocks(image, (TILE, TILE, 3)).reshape(12, TILE, TILE, 3))
        squares = view_as_blocks(np.log(depth.clip(100)), (TILE, TILE)).reshape(12, TILE, TILE)
        reliefs += [square - square.mean() for square in squares]
    return [np.array(photographs), np.array(reliefs)]


def four_views(image: Tensor, millimetres: Tensor) -> Tensor:
    """L, ab, log depth and normals of one scene, as seven channels with a spread of about 1."""
    metres = millimetres[None, None].clamp(min=100) / 1000
    normals = surface_normals(metres, FOCAL_LENGTH * metres.shape[-1])
    views = [*lab_views(image.permute(2, 0, 1)[None]), 2 * (metres.log() - 1), 2 * normals]
    return torch.cat(views, dim=1)[0]
