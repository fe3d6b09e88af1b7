"""Square patches of a whole batch, cut along pixel borders."""

import torch
from torch import Generator, Tensor

from replicate.samplers import integers


def cut(images: Tensor, top: Tensor, left: Tensor, size: int) -> Tensor:
    """From each image (n, channels, h, w), the patch whose corner is at ``top``, ``left`` (n,)."""
    span = torch.arange(size, device=images.device)
    image = torch.arange(len(images), device=images.device)[:, None, None]
    rows, columns = (top[:, None] + span)[:, :, None], (left[:, None] + span)[:, None, :]
    return images[image, :, rows, columns].permute(0, 3, 1, 2)


def nearby_patches(
    views: list[Tensor], size: int, jitter: int, generator: Generator
) -> list[Tensor]:
    """A patch of each view from one random spot, each moved by 0 to ``jitter`` pixels each way."""
    count, _, height, width = views[0].shape
    if size + jitter > min(height, width):
        raise ValueError(f"patches of {size} with jitter {jitter} do not fit in {height}x{width}")
    top, left = (integers(side - size - jitter + 1, count, generator) for side in (height, width))
    patches = []
    for view in views:
        down, across = (integers(jitter + 1, count, generator) for _ in range(2))
        patches.append(cut(view, top + down, left + across, size))
    return patches


def distant_patches(images: Tensor, size: int, distance: int, generator: Generator) -> list[Tensor]:
    """Two patches of each square image, ``distance`` pixels apart both down and across."""
    room, count = images.shape[-1] - size, len(images)
    if not 0 <= distance <= room:
        raise ValueError(f"patches of {size} pixels can be 0 to {room} apart, not {distance}")
    corner = integers(room - distance + 1, 2 * count, generator).view(2, count)  # top and left
    backwards = integers(2, 2 * count, generator).view(2, count)
    corners = (corner + distance * backwards, corner + distance * (1 - backwards))
    return [cut(images, top, left, size) for top, left in corners]
