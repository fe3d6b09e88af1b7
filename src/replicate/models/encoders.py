"""CMC's networks: an encoder for each view, and what its objectives put on top."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from replicate.training.precision import in_mixed_precision, mixed_precision

GRID = 2  # features are the last maps, averaged down to GRID x GRID


class Encoder(nn.Sequential):
    """Layers that say how wide their output is: so many features, or so many maps."""

    def __init__(self, *layers: nn.Module, width: int = 0) -> None:
        super().__init__(*layers)
        self.width = width


class Convolutions(Encoder):
    """An encoder of pictures, which trains in mixed precision where that is fast."""

    def __init__(self, *layers: nn.Module, width: int = 0) -> None:
        super().__init__(*layers, width=width)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]  # faster

    def forward(self, view: Tensor) -> Tensor:
        if self.training:
            return in_mixed_precision(super().forward, view)
        return super().forward(view)


class GridPool(nn.Module):
    """Averages square maps down to GRID x GRID. The windows overlap if the side is odd."""

    def forward(self, maps: Tensor) -> Tensor:
        side = maps.shape[-1]
        stride = side // GRID
        window = side - (GRID - 1) * stride
        means = nn.functional.avg_pool2d(maps, window, stride)
        if means.requires_grad:  # a gradient in the maps' own layout goes back ten times as fast
            means.register_hook(_channels_last)
        return means


def _channels_last(gradient: Tensor) -> Tensor:
    return gradient.contiguous(memory_format=torch.channels_last)


def mlp(inputs: int, hidden: int, outputs: int) -> Encoder:
    return Encoder(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs), width=outputs)


def view_encoder(channels: int, width: int) -> Encoder:
    """Build four convolutions, from (n, channels, s, s) to (n, 8 * width, s / 8, s / 8)."""
    layers: list[nn.Module] = []
    sizes = pairwise((channels, width, 2 * width, 4 * width, 8 * width))
    for (inputs, outputs), stride in zip(sizes, (2, 2, 2, 1), strict=True):
        convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return Convolutions(*layers, width=8 * width)


def lean_encoder(channels: int, width: int) -> Encoder:
    """Build three convolutions with the shapes of ``view_encoder``. Pooling early saves work."""
    return Convolutions(
        nn.Conv2d(channels, width, 4, stride=2, padding=1, bias=False),
        nn.MaxPool2d(2),
        nn.BatchNorm2d(width),
        nn.ReLU(inplace=True),
        nn.Conv2d(width, 3 * width, 3, padding=1, bias=False),
        nn.MaxPool2d(2),
        nn.BatchNorm2d(3 * width),
        nn.ReLU(inplace=True),
        nn.Conv2d(3 * width, 8 * width, 3, padding=1, bias=False),
        nn.BatchNorm2d(8 * width),
        nn.ReLU(inplace=True),
        width=8 * width,
    )


def half_alexnet(channels: int, width: int) -> Encoder:
    """Build the five convolutions of the paper's Table 10, which has a width of 48.

    The poolings are padded, so that the maps have an eighth of the side, as the other encoders'
    do. A head takes the place of the fully connected layers.
    """
    layers: list[nn.Module] = []
    sizes = pairwise((channels, width, 2 * width, 4 * width, 4 * width, 2 * width))
    for (inputs, outputs), is_pooled in zip(sizes, (True, True, False, False, True), strict=True):
        layers.append(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False))
        layers.append(nn.BatchNorm2d(outputs))
        if is_pooled:  # a maximum gives the same before the ReLU as after it
            layers.append(nn.MaxPool2d(3, stride=2, padding=1))
        layers.append(nn.ReLU(inplace=True))
    return Convolutions(*layers, width=2 * width)


def layer_maps(encoder: nn.Sequential, view: Tensor) -> list[Tensor]:
    """Return an encoder's maps after each of its ReLUs, from the first layer to the last."""
    maps = view
    by_layer = []
    with mixed_precision(view.device, wanted=encoder.training):
        for layer in encoder:
            maps = layer(maps)
            if isinstance(layer, nn.ReLU):
                by_layer.append(maps.float())
    return by_layer


def layer_widths(encoder: nn.Sequential) -> list[int]:
    """Return how many maps each layer of ``layer_maps`` has."""
    widths = []
    for layer in encoder:
        if isinstance(layer, nn.Conv2d):
            width = layer.out_channels
        if isinstance(layer, nn.ReLU):
            widths.append(width)
    return widths


def pooled(maps: Encoder) -> Encoder:
    """Extend an encoder of maps to give the features that heads and probes read."""
    return Encoder(maps, GridPool(), nn.Flatten(), width=maps.width * GRID**2)


def picture_head(features: int, embedding: int = 128) -> Encoder:
    """Build a head that embeds ``pooled`` features, by way of each map's mean over the grid."""
    return Encoder(
        nn.AvgPool1d(GRID**2),
        nn.Linear(features // GRID**2, 256, bias=False),
        nn.BatchNorm1d(256),
        nn.ReLU(),
        nn.Linear(256, embedding),
        width=embedding,
    )


def linear_head(features: int, embedding: int = 128) -> Encoder:
    """Build a head like ``picture_head``, but with no hidden layer.

    It standardises the features, which keeps it linear. They are never negative, so otherwise all
    embeddings would start nearly parallel, and a short training would not get them apart.
    """
    maps = features // GRID**2
    return Encoder(
        nn.AvgPool1d(GRID**2),
        nn.BatchNorm1d(maps, affine=False),
        nn.Linear(maps, embedding),
        width=embedding,
    )


def view_decoder(maps: int, channels: int) -> Encoder:
    """Build a decoder from so many maps to a picture with 8 times their side."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((maps, max(1, maps // 4), max(1, maps // 8))):
        doubling = nn.ConvTranspose2d(inputs, outputs, 2, stride=2, bias=False)
        layers += [doubling, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    layers += [nn.Conv2d(outputs, 4 * channels, 3, padding=1, bias=False), nn.PixelShuffle(2)]
    return Convolutions(*layers, nn.BatchNorm2d(channels), width=channels)
