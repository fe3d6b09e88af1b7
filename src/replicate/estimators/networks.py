"""The default networks. Model files hold only their weights, so a change needs a new format."""

import math
from collections.abc import Sequence

from torch import nn

from replicate.estimators.preparation import Preparation
from replicate.models.encoders import Encoder, mlp, pooled, view_encoder

HIDDEN = 256
VIEW_WIDTH = 24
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


def feature_network(inputs: Preparation, channels: int) -> Encoder:
    """CMC's, for one view: two layers for rows, or chapter 6's encoder for pictures."""
    if inputs.size is not None:
        return pooled(view_encoder(channels, VIEW_WIDTH))
    first, second = nn.Linear(channels, ROW_FEATURES), nn.Linear(ROW_FEATURES, ROW_FEATURES)
    return Encoder(first, nn.GELU(), second, nn.GELU(), width=ROW_FEATURES)


def heads(widths: Sequence[int]) -> list[Encoder]:
    return [mlp(width, HIDDEN, EMBEDDING) for width in widths]
