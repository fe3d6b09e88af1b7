"""SimCLR's colour distortion, for a whole batch at once."""

import math

import torch
from torch import Generator, Tensor


def grey_of(rgb: Tensor) -> Tensor:
    return 0.299 * rgb[:, :1] + 0.587 * rgb[:, 1:2] + 0.114 * rgb[:, 2:]


def turned_hue(rgb: Tensor, turns: Tensor) -> Tensor:
    """Rotate colours about the grey axis. A third of a turn takes red to green."""
    angle, middle = 2 * math.pi * turns, rgb.mean(dim=1, keepdim=True)
    across = (rgb.roll(1, dims=1) - rgb.roll(-1, dims=1)) / math.sqrt(3)
    return middle + angle.cos() * (rgb - middle) + angle.sin() * across


def distorted_colours(rgb: Tensor, strength: float, generator: Generator) -> Tensor:
    """Jitter the colours of 4 in 5 images (n, 3, h, w), from 0 to 1, and make 1 in 5 grey."""
    draws = torch.rand(6, len(rgb), 1, 1, 1, generator=generator, device=rgb.device)
    jittered, greyed = draws[0] < 0.8, draws[1] < 0.2
    brightness, contrast, saturation, hue = strength * (2 * draws[2:] - 1) * jittered
    rgb = (rgb * (1 + 0.8 * brightness)).clamp(0, 1)
    rgb = rgb.lerp(grey_of(rgb).mean(dim=(2, 3), keepdim=True), -0.8 * contrast).clamp(0, 1)
    rgb = rgb.lerp(grey_of(rgb), -0.8 * saturation).clamp(0, 1)
    rgb = turned_hue(rgb, 0.2 * hue).clamp(0, 1)
    return torch.where(greyed, grey_of(rgb), rgb)
