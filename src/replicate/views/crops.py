"""Crops and flips of a whole batch in one resampling, on the device that holds it."""

import math

import torch
from torch import Generator, Tensor
from torch.nn.functional import grid_sample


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
    return resample(images, x, y, torch.where(flip < 0.5, -width, width), height, size)


def resized(images: Tensor, size: int) -> Tensor:
    """The whole of each image, resampled just as a crop is."""
    centre = torch.zeros(len(images), device=images.device)
    return resample(images, centre, centre, centre + 1, centre + 1, size)


def resample(
    images: Tensor, x: Tensor, y: Tensor, width: Tensor, height: Tensor, size: int
) -> Tensor:
    """Each image's box at ``size`` pixels. Bytes come out as floats from 0 to 1.

    The centre ``x``, ``y`` runs from -1 to 1, and ``width`` and ``height`` are shares of the
    image, each of shape (n,). A negative width flips.
    """
    pixels = images / 255 if images.dtype == torch.uint8 else images
    steps = torch.linspace(1 / size - 1, 1 - 1 / size, size, device=images.device)
    # Clamping repeats the edge, so that no black leaks in from outside the image.
    bottom, right = (1 - 1 / side for side in images.shape[-2:])
    across = (x[:, None] + width[:, None] * steps).clamp(-right, right)  # (n, size)
    down = (y[:, None] + height[:, None] * steps).clamp(-bottom, bottom)
    grid = torch.stack(torch.broadcast_tensors(across[:, None, :], down[:, :, None]), dim=3)
    return grid_sample(pixels, grid, align_corners=False)
