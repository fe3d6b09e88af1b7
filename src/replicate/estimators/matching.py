"""How well two views' embeddings find each other: retrieval, and the bound with its error."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from replicate.estimators.report import standard_error
from replicate.information import Bound, best_temperature, cosine_bound
from replicate.losses.infonce import cosine_scores, view_pairs

CANDIDATES = 1024  # the most that the bound chooses among
TEMPERATURES = np.geomspace(0.01, 100, 41)
NEAR_CEILING = 0.5  # nats

Pairs = Sequence[tuple[Tensor, Tensor]]  # for each pair of views, the embeddings of both


class Matches(NamedTuple):
    bound: Bound
    nats: np.ndarray  # each sample's part in the bound, whose spread gives its error
    found: np.ndarray  # whether each sample's best match is its own other view


def paired(z: Sequence[Tensor], graph: str) -> Pairs:
    return [(z[i], z[j]) for i, j in view_pairs(len(z), graph)]


def best_temperatures(pairs: Pairs) -> list[float]:
    """If two views share nothing, theirs is so high that the critic abstains: a bound near 0."""
    return [best_temperature(_batches(*pair), TEMPERATURES) for pair in pairs]


def mean_bound(pairs: Pairs, temperatures: Sequence[float]) -> float:
    both = zip(pairs, temperatures, strict=True)
    return float(np.mean([cosine_bound(_batches(*pair), heat) for pair, heat in both]))


def matches(pairs: Pairs, temperatures: Sequence[float]) -> Matches:
    """As means over the pairs of views."""
    parts = [
        torch.cat([_by_sample(cosine_scores(*batch, heat)) for batch in _batches(*pair)], dim=1)
        for pair, heat in zip(pairs, temperatures, strict=True)
    ]
    nats, found = torch.stack(parts).mean(dim=0).numpy(force=True).astype(float)
    ceiling = float(np.mean([math.log(len(first)) for first, _ in _batches(*pairs[0])]))
    bound = Bound(mean_bound(pairs, temperatures), standard_error(nats), ceiling)
    return Matches(bound, nats, found)


def at_ceiling(bound: Bound) -> list[str]:
    fault = f"the bound of {bound.nats:.2f} nats sits at its ceiling of {bound.ceiling:.2f}"
    advice = "the views may share far more. Look for a leak, such as an id in both"
    return [f"{fault}, so {advice}"] * (bound.nats > max(bound.ceiling - NEAR_CEILING, 1))


def _by_sample(scores: Tensor) -> Tensor:
    """A sample counts as an anchor, and again as a candidate that draws the others."""
    log_chances = scores.log_softmax(dim=1)
    nats = math.log(len(scores)) + log_chances.diagonal() + 1 - log_chances.exp().sum(dim=0)
    is_best = scores == scores.amax(dim=1, keepdim=True)
    return torch.stack([nats, is_best.diagonal() / is_best.sum(dim=1)])  # a tie is a guess


def _batches(first: Tensor, second: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Shuffled, and of nearly equal size."""
    order = torch.randperm(len(first), generator=Generator().manual_seed(0))
    return [(first[b], second[b]) for b in order.tensor_split(math.ceil(len(order) / CANDIDATES))]
