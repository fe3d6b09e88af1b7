"""The InfoNCE lower bound on mutual information: ``log(k + 1) - L``, with k negatives."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from statistics import mean
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from replicate.devices import float64_device
from replicate.losses.bank import softmax_loss
from replicate.losses.infonce import cosine_scores, matching_loss, unit_length
from replicate.models.memory import MemoryBank

__all__ = ["Bound", "estimate_bound"]

Critic = Callable[[Tensor, Tensor], Tensor]  # from two views (n, d) to log critic values (n, n)
PairedBatches = Sequence[Sequence[Tensor]]  # each batch holds two views' embeddings


class Bound(NamedTuple):
    """A lower bound on mutual information, its standard error, and the most that it could be.

    Attributes:
        nats: The bound. It is never clipped, so a poor critic can score below 0.
        standard_error: The bound's standard error, in nats.
        ceiling: log(k + 1) for k negatives, which no critic can exceed.
    """

    nats: float
    standard_error: float
    ceiling: float


def bound_from_loss(loss: Tensor, candidates: int) -> float:
    """Return ``log(k + 1) - L``, where L is the loss of picking among k + 1 candidates."""
    return math.log(candidates) - float(loss)


def batch_bound(scores: Tensor) -> float:
    """Return the bound of one batch's log critic values, with the matches on the diagonal."""
    exact = scores.detach().to(float64_device(scores.device)).double()
    return bound_from_loss(matching_loss(exact), len(scores))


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
    sizes = set()
    bounds = []
    for scores in batches:
        sizes.add(len(scores))
        bounds.append(batch_bound(scores))
    if len(bounds) < 2 or len(sizes) > 1:
        raise ValueError("a bound with a standard error needs two or more batches of one size")
    standard_error = float(np.std(bounds, ddof=1)) / len(bounds) ** 0.5
    return Bound(mean(bounds), standard_error, math.log(sizes.pop()))


def cosine_critic(temperature: float) -> Critic:
    """Return CMC's critic, which scores two views' embeddings."""
    return partial(cosine_scores, temperature=temperature)


def bound_in_batches(critic: Critic, first: Tensor, second: Tensor, candidates: int) -> Bound:
    """Estimate the bound on aligned rows of two views, in batches of so many candidates.

    The rows that do not fill a last batch are left out.
    """
    batches = zip(first.split(candidates), second.split(candidates), strict=True)
    return estimate_bound(critic(v1, v2) for v1, v2 in batches if len(v1) == candidates)


def sampled_bound(first: Tensor, second: Tensor, temperature: float, negatives: int) -> float:
    """Return the bound of CMC's critic, where each anchor draws its own negatives.

    They come from the other rows of ``second``, with replacement, as they do from a memory bank.
    """
    bank = MemoryBank(*second.shape)
    bank.entries = unit_length(second)
    rows = torch.arange(len(first), device=first.device)
    generator = Generator(first.device).manual_seed(0)
    scores = bank.scores(first, rows, temperature, negatives, generator)
    return bound_from_loss(softmax_loss(scores), negatives + 1)


def cosine_bound(batches: PairedBatches, temperature: float) -> float:
    """Return the mean bound of CMC's critic over batches, which may differ in size."""
    return mean(batch_bound(cosine_scores(z1, z2, temperature)) for z1, z2 in batches)


def mean_ceiling(batches: PairedBatches) -> float:
    """Return the most that ``cosine_bound`` could be on these batches."""
    return float(np.mean([math.log(len(z1)) for z1, _ in batches]))


def best_temperature(batches: PairedBatches, choices: Iterable[float]) -> float:
    """Return the temperature that gives the highest bound.

    The temperature of training caps the scores, and with them the bound.
    """
    return float(max(choices, key=partial(cosine_bound, batches)))


def bound_by_sample(scores: Tensor) -> Tensor:
    """Return each sample's part in a batch's bound. Their mean is ``batch_bound``.

    A sample counts as an anchor, and again as a candidate that attracts the other anchors. So the
    spread of these parts gives a standard error even where there is only one batch.
    """
    log_chances = scores.log_softmax(dim=1)
    as_anchor = math.log(len(scores)) + log_chances.diagonal()
    times_picked = log_chances.exp().sum(dim=0)  # 1 on average
    return as_anchor + 1 - times_picked
