"""The InfoNCE lower bound on mutual information."""

import math
from collections.abc import Iterable, Sequence
from statistics import mean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from replicate.devices import float64_device
from replicate.losses.infonce import cosine_scores, matching_loss

__all__ = ["Bound", "estimate_bound"]


class Bound(NamedTuple):
    """A lower bound on mutual information, its standard error, and the most that it could be."""

    nats: float  # never clipped: a negative value is a poor critic's honest score
    standard_error: float
    ceiling: float  # log(k + 1), which no critic can exceed


def batch_bound(scores: Tensor) -> float:
    """``log(k + 1) - L`` of one batch's log critic values, with the matches on the diagonal."""
    exact = scores.detach().to(float64_device(scores.device)).double()
    return math.log(len(scores)) - float(matching_loss(exact))


@torch.no_grad()
def estimate_bound(batches: Iterable[Tensor]) -> Bound:
    """Estimate ``log(k + 1) - L`` for one direction.

    Args:
        batches: Log critic values, each of shape (k + 1, k + 1) with the matches on the
            diagonal. It is a bound only if the batches are independent and the critic never
            trained on them. Rows share their negatives, so the error is taken between batches.

    Raises:
        ValueError: If there are fewer than two batches, or they differ in size.
    """
    results = [(len(scores), batch_bound(scores)) for scores in batches]
    if len(results) < 2 or len({size for size, _ in results}) > 1:
        raise ValueError("a bound with a standard error needs two or more batches of one size")
    sizes, bounds = zip(*results, strict=True)
    return Bound(
        mean(bounds), float(np.std(bounds, ddof=1)) / len(bounds) ** 0.5, math.log(sizes[0])
    )


def cosine_bound(batches: Sequence[Sequence[Tensor]], temperature: float) -> float:
    """The mean bound of CMC's critic, over batches of two views' embeddings."""
    return mean(batch_bound(cosine_scores(z1, z2, temperature)) for z1, z2 in batches)


def best_temperature(batches: Sequence[Sequence[Tensor]], choices: Iterable[float]) -> float:
    """The one with the highest bound. That of training caps the scores, and with them the bound."""
    return float(max(choices, key=lambda temperature: cosine_bound(batches, temperature)))
