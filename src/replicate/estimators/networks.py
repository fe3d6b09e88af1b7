"""The default networks. Model files hold only their weights, so a change needs a new format."""

import math
from collections.abc import Sequence

from torch import nn

from replicate.estimators.preparation import Preparation
from replicate.estimators.view_layout import ViewLayout
from replicate.models.encoders import (
    GRID,
    Encoder,
    lean_encoder,
    mlp,
    picture_head,
    pooled,
    view_encoder,
)

HIDDEN = 256
PICTURE_FEATURES = 768
ROW_FEATURES = 128
EMBEDDING = 64


def map_network(inputs: Preparation, outputs: int) -> nn.Module:
    """DrLIM's: two hidden layers for rows, or three convolutions and one for pictures."""
    if inputs.size is None:
        start, features = [nn.Linear(inputs.channels, HIDDEN), nn.ReLU()], HIDDEN
    else:
        start = [
            *(nn.Conv2d(inputs.channels, 16, 5, stride=2, padding=2), nn.ReLU()),
            *(nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.ReLU()),
            *(nn.Conv2d(32, 64, 3, stride=2, padding=1), nn.ReLU()),
            nn.Flatten(),
        ]
        features = 64 * math.prod(math.ceil(side / 8) for side in inputs.size)
    end = [nn.Linear(features, HIDDEN // 2), nn.ReLU(), nn.Linear(HIDDEN // 2, outputs)]
    return nn.Sequential(*start, *end)


def feature_networks(layout: ViewLayout, widths: Sequence[int] | None = None) -> list[Encoder]:
    """CMC's: two layers for a view of rows, or chapter 6's encoder for pictures.

    ``widths`` are the numbers of features, if a model file gives them.
    """
    convolutions = lean_encoder if layout.read_side else view_encoder  # format 2, or format 1

    def network(view: int, channels: int) -> Encoder:
        if layout.is_picture(view):
            features = widths[view] if widths else PICTURE_FEATURES
            return pooled(convolutions(channels, features // (8 * GRID**2)))
        first, second = nn.Linear(channels, ROW_FEATURES), nn.Linear(ROW_FEATURES, ROW_FEATURES)
        return Encoder(first, nn.GELU(), second, nn.GELU(), width=ROW_FEATURES)

    return [network(*view) for view in enumerate(layout.channels)]


def heads(layout: ViewLayout, widths: Sequence[int], embedding: int = EMBEDDING) -> list[Encoder]:
    return [
        picture_head(width, embedding)
        if layout.read_side and layout.is_picture(view)
        else mlp(width, HIDDEN, embedding)
        for view, width in enumerate(widths)
    ]
