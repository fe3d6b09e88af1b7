"""CMC's networks: an encoder for each view, and what its objectives put on top."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from replicate.training.precision import in_mixed_precision

GRID = 2  # features are the last maps, averaged down to GRID x GRID


class Encoder(nn.Sequential):
    """Layers that say how wide their output is: so many features, or so many maps."""

    def __init__(self, *layers: nn.Module, width: int = 0) -> None:
        super().__init__(*layers)
        self.width = width


class Convolutions(Encoder):
    def __init__(self, *layers: nn.Module, width: int = 0) -> None:
        super().__init__(*layers, width=width)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]  # faster

    def forward(self, view: Tensor) -> Tensor:
        return in_mixed_precision(super().forward, view) if self.training else super().forward(view)


class GridPool(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        stride = maps.shape[-1] // GRID
        return nn.functional.avg_pool2d(maps, maps.shape[-1] - (GRID - 1) * stride, stride)


def mlp(inputs: int, hidden: int, outputs: int) -> Encoder:
    return Encoder(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs), width=outputs)


def view_encoder(channels: int, width: int) -> Encoder:
    """Four convolutions, from (n, channels, s, s) to (n, 8 * width, s / 8, s / 8)."""
    layers: list[nn.Module] = []
    sizes = pairwise((channels, width, 2 * width, 4 * width, 8 * width))
    for (inputs, outputs), stride in zip(sizes, (2, 2, 2, 1), strict=True):
        convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return Convolutions(*layers, width=outputs)


def lean_encoder(channels: int, width: int) -> Encoder:
    """Three convolutions, with the shapes of ``view_encoder``. Pooling first leaves less to do."""
    first = nn.Conv2d(channels, width, 4, stride=2, padding=1, bias=False)
    second = nn.Conv2d(width, 3 * width, 3, padding=1, bias=False)
    third = nn.Conv2d(3 * width, 8 * width, 3, padding=1, bias=False)
    return Convolutions(
        *(first, nn.MaxPool2d(2), nn.BatchNorm2d(width), nn.ReLU(inplace=True)),
        *(second, nn.MaxPool2d(2), nn.BatchNorm2d(3 * width), nn.ReLU(inplace=True)),
        *(third, nn.BatchNorm2d(8 * width), nn.ReLU(inplace=True)),
        width=8 * width,
    )


def pooled(maps: Encoder) -> Encoder:
    """From an encoder of maps to one of the features that heads and probes read."""
    return Encoder(maps, GridPool(), nn.Flatten(), width=maps.width * GRID**2)


def picture_head(features: int, embedding: int = 128) -> Encoder:
    """From ``pooled`` features to an embedding, by way of each map's mean over the grid."""
    hidden = nn.Linear(features // GRID**2, 256, bias=False), nn.BatchNorm1d(256), nn.ReLU()
    return Encoder(nn.AvgPool1d(GRID**2), *hidden, nn.Linear(256, embedding), width=embedding)


def view_decoder(maps: int, channels: int) -> Encoder:
    """From so many maps to a picture with 8 times their side."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((maps, maps // 4 or 1, maps // 8 or 1)):
        doubling = nn.ConvTranspose2d(inputs, outputs, 2, stride=2, bias=False)
        layers += [doubling, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    layers += [nn.Conv2d(outputs, 4 * channels, 3, padding=1, bias=False), nn.PixelShuffle(2)]
    return Convolutions(*layers, nn.BatchNorm2d(channels), width=channels)


class PatchHead(nn.Module):
    """Embeds an encoder's maps as a whole (n, d), and place by place (n, places, d)."""

    def __init__(self, local: nn.Module, whole: nn.Module) -> None:
        super().__init__()
        self.local, self.whole = local, whole

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        places = maps.flatten(2).mT
        return self.whole(places.mean(dim=1)), self.local(places)
