"""The sets of views that a photograph can give.

A set converts all images once (``stored``), draws training views from a batch of those
(``drawn``), and says what a probe reads of a whole image (``features``). It reads the image at its
stored size, which gives better features than shrinking it to the size of a crop.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor

from replicate.devices import Device
from replicate.views.colour import lab_views
from replicate.views.crops import random_crops
from replicate.views.distortion import centred, distorted_colours
from replicate.views.patches import distant_patches
from replicate.views.splits import split_views

IMAGES_AT_ONCE = 256


def converted(
    images: np.ndarray, convert: Callable[[Tensor], list[Tensor]], device: Device
) -> list[Tensor]:
    """Convert all the images to their views, and return those as float16.

    Converting once is much faster than at every step, and float16 halves the memory.
    """
    rgb = torch.as_tensor(images)
    stored: list[Tensor] = []
    for start in range(0, len(rgb), IMAGES_AT_ONCE):
        part = slice(start, start + IMAGES_AT_ONCE)
        views = convert(rgb[part].to(device))
        if not stored:
            stored = [view.new_empty(len(rgb), *view.shape[1:], dtype=torch.half) for view in views]
        for whole, view in zip(stored, views, strict=True):
            whole[part] = view
    return stored


@dataclass(frozen=True)
class ColourViews:
    """One channel and the other two: L and ab, unless ``convert`` splits the colours otherwise."""

    size: int
    smallest_area: float
    one_crop: bool = False  # for both views; otherwise each gets its own
    convert: Callable[[Tensor], list[Tensor]] = lab_views
    channels: tuple[int, int] = (1, 2)

    def stored(self, images: np.ndarray, device: Device = "cpu") -> list[Tensor]:
        return converted(images, self.convert, device)

    def drawn(self, stored: list[Tensor], generator: Generator) -> list[Tensor]:
        if not self.one_crop:
            return [random_crops(view, self.size, self.smallest_area, generator) for view in stored]
        crops = random_crops(torch.cat(stored, dim=1), self.size, self.smallest_area, generator)
        return list(crops.split(self.channels, dim=1))

    def features(self, model: Any, images: Tensor) -> Tensor:
        return torch.cat(model.mirrored_features(self.convert(images)), dim=1)


@dataclass(frozen=True)
class TwiceCropped(ColourViews):
    """MoCo's: both views of the anchors' crop, and then both views of the keys' crop."""

    def drawn(self, stored: list[Tensor], generator: Generator) -> list[Tensor]:
        anchors = super().drawn(stored, generator)
        keys = super().drawn(stored, generator)
        return anchors + keys


@dataclass(frozen=True)
class DistantPatches:
    """Two colour patches, a fixed distance apart."""

    size: int
    distance: int
    channels = (3, 3)

    def scaled(self, images: Tensor) -> list[Tensor]:
        """Return R, G and B as one view, scaled to a spread near 1."""
        return [torch.cat(split_views(images, "R/GB"), dim=1)]

    def stored(self, images: np.ndarray, device: Device = "cpu") -> list[Tensor]:
        return converted(images, self.scaled, device)

    def drawn(self, stored: list[Tensor], generator: Generator) -> list[Tensor]:
        return distant_patches(stored[0], self.size, self.distance, generator)

    def features(self, model: Any, images: Tensor) -> Tensor:
        """Return the first encoder's mean maps of the nine patches that tile each image."""
        (rgb,) = self.scaled(images)
        convolutions = model.encoders[0][0]
        means = []
        for strip in rgb.split(self.size, dim=2):
            for tile in strip.split(self.size, dim=3):
                means.append(convolutions(tile).mean(dim=(2, 3)))
        return torch.cat(means, dim=1)


@dataclass(frozen=True)
class ChangedCopies:
    """SimCLR's: two copies of an image, each cropped and recoloured, for one encoder."""

    size: int
    smallest_area: float
    distortion: float
    channels = (3,)

    def stored(self, images: np.ndarray, device: Device = "cpu") -> list[Tensor]:
        return [torch.as_tensor(images).to(device)]

    def changed(self, rgb: Tensor, generator: Generator) -> Tensor:
        crops = random_crops(rgb, self.size, self.smallest_area, generator)
        if self.distortion == 0:
            return crops
        return distorted_colours(crops, self.distortion, generator)

    def drawn(self, stored: list[Tensor], generator: Generator) -> list[Tensor]:
        """Return one view, which holds the first copy of every image and then the second."""
        (images,) = stored
        twice = torch.cat([images, images]) / 255
        return [centred(self.changed(twice, generator))]

    def features(self, model: Any, images: Tensor) -> Tensor:
        return model.mirrored_features([centred(images / 255)])[0]
