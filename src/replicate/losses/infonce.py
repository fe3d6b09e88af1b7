"""InfoNCE (van den Oord et al. 2018), as CMC uses it (Tian et al. 2020)."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import torch
from torch import Tensor

from replicate.errors import InputError

PairLoss = Callable[[Any, Any, float], Tensor]


def unit_length(rows: Tensor) -> Tensor:
    """Scale rows to length 1, in float32 or better. A row of zeros stays, with no gradient."""
    rows = rows.to(torch.promote_types(rows.dtype, torch.float32))
    length = torch.linalg.vector_norm(rows, dim=1, keepdim=True)
    return rows / torch.where(length > 0, length, math.inf)


def check_temperature(temperature: float) -> None:
    if not 0 < temperature < math.inf:
        raise InputError(f"temperature must be positive and finite, got {temperature}")


def cosine_scores(anchors: Tensor, candidates: Tensor, temperature: float) -> Tensor:
    """Return the logarithm of CMC's critic (n, k), for anchors (n, d) and candidates (k, d)."""
    check_temperature(temperature)
    if anchors.ndim != 2 or anchors.shape[1:] != candidates.shape[1:]:
        shapes = f"{tuple(anchors.shape)} and {tuple(candidates.shape)}"
        raise ValueError(f"need shapes (n, d) and (k, d), got {shapes}")
    common = torch.result_type(anchors, candidates)
    return unit_length(anchors.to(common)) @ unit_length(candidates.to(common)).T / temperature


def matching_loss(scores: Tensor) -> Tensor:
    """Return the cross-entropy of picking candidate i for anchor i, from log critics (n, n)."""
    if scores.ndim != 2 or len(scores) != scores.shape[1] or len(scores) < 2:
        raise ValueError(
            f"need as many anchors as candidates, and at least 2, got {tuple(scores.shape)}"
        )
    return (scores.logsumexp(dim=1) - scores.diagonal()).mean()


def info_nce(anchors: Tensor, candidates: Tensor, temperature: float) -> Tensor:
    """Return InfoNCE with the cosine critic, in one direction, averaged over the anchors.

    Args:
        anchors: One view's embeddings, shape (n, d).
        candidates: The other view's, shape (n, d). Row i matches anchor i; the rest are negatives.
        temperature: Divides the cosine, inside the exponential.

    Raises:
        ValueError: If the shapes disagree, n is under 2, or the temperature is not positive.

    Example:
        >>> import torch
        >>> from replicate.losses import info_nce
        >>> info_nce(torch.eye(4), torch.eye(4), temperature=0.5)
        tensor(0.3408)
    """
    return matching_loss(cosine_scores(anchors, candidates, temperature))


def view_pairs(views: int, graph: str) -> list[tuple[int, int]]:
    """List the pairs of views to contrast: view 0 with each other ("core"), or all ("full")."""
    if graph not in ("core", "full"):
        raise InputError(f"unknown graph {graph!r}: choose core or full")
    if views < 2:
        raise ValueError(f"need at least 2 views, got {views}")
    if graph == "core":
        return [(0, other) for other in range(1, views)]
    return list(combinations(range(views), 2))


def both_ways(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Return InfoNCE from the first view to the second, plus that from the second to the first."""
    scores = cosine_scores(first, second, temperature)  # (n, n)
    return matching_loss(scores) + matching_loss(scores.T)


def multiview_loss(
    views: Sequence[Tensor], graph: str, temperature: float, *, pair_loss: PairLoss = both_ways
) -> Tensor:
    """Return InfoNCE summed over the graph's pairs of views, and over both directions of each.

    Args:
        views: Each view's embeddings of the same n samples, each of shape (n, d).
        graph: "core", with the first view as the core, or "full".
        temperature: As for ``info_nce``.
        pair_loss: Another loss of two views' embeddings and the temperature.
    """
    pairs = view_pairs(len(views), graph)
    return torch.stack([pair_loss(views[i], views[j], temperature) for i, j in pairs]).sum()
