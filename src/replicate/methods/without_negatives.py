"""Three ways to train one encoder on two copies of an image, with no negatives.

In each ``loss``, the one view holds the first copy of every image, and then the second.
"""

from collections.abc import Sequence

from torch import Generator, Tensor, nn

from replicate.losses.without_negatives import (
    cosine_pull,
    covariance_term,
    invariance_term,
    variance_term,
)
from replicate.methods.cmc import Branches
from replicate.models.encoders import Encoder

PREDICTOR_HIDDEN = 64
INVARIANCE_WEIGHT = 25  # this and the next are VICReg's authors' values
VARIANCE_WEIGHT = 25


class Attraction(Branches):
    """The pull alone, which collapses."""

    def __init__(self, encoder: Encoder, head: Encoder) -> None:
        super().__init__([encoder], [head])

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        first, second = self(views)[0].chunk(2)
        return cosine_pull(first, second)


class SimSiam(Branches):
    """Each copy's embedding goes through a predictor, and is pulled to the other's embedding."""

    def __init__(self, encoder: Encoder, head: Encoder, stops_gradient: bool = True) -> None:
        super().__init__([encoder], [head])
        self.stops_gradient = stops_gradient
        self.predictor = nn.Sequential(
            nn.Linear(head.width, PREDICTOR_HIDDEN, bias=False),
            nn.BatchNorm1d(PREDICTOR_HIDDEN),
            nn.ReLU(),
            nn.Linear(PREDICTOR_HIDDEN, head.width),
        )

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        (z,) = self(views)
        targets = z.roll(len(z) // 2, dims=0)  # row i is now that of the other copy
        if self.stops_gradient:
            targets = targets.detach()
        return cosine_pull(self.predictor(z), targets)


class VICReg(Branches):
    """A pull, a term that keeps each coordinate varied, and one that keeps them unlike."""

    def __init__(
        self, encoder: Encoder, head: Encoder, variance_weight: float = VARIANCE_WEIGHT
    ) -> None:
        super().__init__([encoder], [head])
        self.variance_weight = variance_weight

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        first, second = self(views)[0].chunk(2)
        invariance = invariance_term(first, second)
        variance = (variance_term(first) + variance_term(second)) / 2
        covariance = covariance_term(first) + covariance_term(second)
        return INVARIANCE_WEIGHT * invariance + self.variance_weight * variance + covariance
