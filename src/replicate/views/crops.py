"""Crops and flips of a whole batch in one resampling, on the device that holds it."""

import math

import torch
from torch import Generator, Tensor
from torch.nn.functional import affine_grid, grid_sample


def random_crops(images: Tensor, size: int, smallest_area: float, generator: Generator) -> Tensor:
    """For each square image (n, channels, h, h), its own box and flip, resized to ``size``.

    A box covers from ``smallest_area`` to all of the image, with sides within a ratio of 4 to 3.
    """
    if not 0 < smallest_area <= 1:
        raise ValueError(f"smallest_area must be in (0, 1], got {smallest_area}")
    area, shape, across, down, flip = torch.rand(
        5, len(images), generator=generator, device=images.device
    )
    area = smallest_area + (1 - smallest_area) * area
    ratio = ((2 * shape - 1) * math.log(4 / 3)).exp().clamp(area, 1 / area)  # so that the box fits
    width, height = (area * ratio).sqrt(), (area / ratio).sqrt()
    x, y = (2 * across - 1) * (1 - width), (2 * down - 1) * (1 - height)
    zero = torch.zeros_like(x)
    boxes = torch.stack([torch.where(flip < 0.5, -width, width), zero, x, zero, height, y], dim=1)
    return _resample(images, boxes.view(-1, 2, 3), size)


def resized(images: Tensor, size: int) -> Tensor:
    """The whole of each image, resampled just as a crop is."""
    whole = torch.eye(2, 3, device=images.device).expand(len(images), 2, 3)
    return _resample(images, whole, size)


def _resample(images: Tensor, boxes: Tensor, size: int) -> Tensor:
    """Bytes come out as floats from 0 to 1."""
    pixels = images / 255 if images.dtype == torch.uint8 else images
    grid = affine_grid(boxes, [len(images), 1, size, size], align_corners=False)
    # Clamping repeats the edge, so that no black leaks in from outside the image.
    edge = 1 - 1 / images.shape[-1]
    return grid_sample(pixels, grid.clamp(-edge, edge), align_corners=False)
