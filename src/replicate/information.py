"""The InfoNCE lower bound on mutual information."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from replicate.losses.infonce import matching_loss

__all__ = ["Bound", "estimate_bound"]


class Bound(NamedTuple):
    """A lower bound on mutual information, its standard error, and the most that it could be."""

    nats: float  # never clipped: a negative value is a poor critic's honest score
    standard_error: float
    ceiling: float  # log(k + 1), which no critic can exceed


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
    results = [(len(scores), float(matching_loss(scores.cpu().double()))) for scores in batches]
    if len(results) < 2 or len({size for size, _ in results}) > 1:
        raise ValueError("a bound with a standard error needs two or more batches of one size")
    ceiling = math.log(results[0][0])
    bounds = ceiling - torch.tensor([loss for _, loss in results], dtype=torch.float64)
    return Bound(float(bounds.mean()), float(bounds.std()) / math.sqrt(len(bounds)), ceiling)
