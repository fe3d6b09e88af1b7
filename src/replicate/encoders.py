"""CMC's networks: an encoder for each view, and what its objectives put on top."""

from itertools import pairwise

import torch
from torch import nn

from replicate.acceleration import mixed_precision

__all__: list[str] = []

GRID = 2  # features are the last maps, averaged down to GRID x GRID


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def view_encoder(channels: int, width: int) -> nn.Sequential:
    """Four convolutions, from (n, channels, s, s) to (n, 8 * width, s / 8, s / 8)."""
    layers: list[nn.Module] = []
    sizes = pairwise((channels, width, 2 * width, 4 * width, 8 * width))
    for (inputs, outputs), stride in zip(sizes, (2, 2, 2, 1), strict=True):
        convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return mixed_precision(nn.Sequential(*layers)).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def pooled(maps: torch.Tensor) -> torch.Tensor:
    """An encoder's maps as the features that heads and probes read, (n, 8 * width * GRID**2)."""
    return nn.functional.avg_pool2d(maps, maps.shape[-1] // GRID).flatten(1)


def view_decoder(width: int, channels: int) -> nn.Sequential:
    """From an encoder's maps back to a picture of the encoder's input size."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((8 * width, 2 * width, width)):
        doubling = nn.ConvTranspose2d(inputs, outputs, 2, stride=2, bias=False)
        layers += [doubling, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    layers += [nn.Conv2d(width, 4 * channels, 3, padding=1), nn.PixelShuffle(2)]
    return mixed_precision(nn.Sequential(*layers)).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
