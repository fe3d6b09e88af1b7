"""InfoNCE on local features, which gets many terms out of few images.

Negatives always come from the same place in other images. A network can tell where in the frame
a feature lies, so negatives from other places would be too easy.
"""

import torch
from torch import Tensor

from replicate.losses.infonce import cosine_scores


def same_place_loss(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """At each place, pick an image's local feature in one view from that in the other.

    Both have shape (n, places, d). The two directions are added, and the places averaged.
    """
    scores = _scores_by_place(first, second, temperature)
    return _matching(scores) + _matching(scores.mT)


def global_local_loss(whole: Tensor, local: Tensor, temperature: float) -> Tensor:
    """At each place, pick an image's local feature (n, places, d) from the other view's feature
    of the whole image (n, d), as Deep InfoMax does (Hjelm et al. 2019). One direction.
    """
    anchors = whole[:, None].expand(-1, local.shape[1], -1)
    return _matching(_scores_by_place(anchors, local, temperature))


def _scores_by_place(anchors: Tensor, candidates: Tensor, temperature: float) -> Tensor:
    """Shape (places, n, n)."""
    if anchors.ndim != 3 or anchors.shape != candidates.shape or len(anchors) < 2:
        shapes = f"{tuple(anchors.shape)} and {tuple(candidates.shape)}"
        raise ValueError(f"need one shape (n, places, d) with n at least 2, got {shapes}")
    return torch.vmap(cosine_scores, in_dims=(1, 1, None))(anchors, candidates, temperature)


def _matching(scores: Tensor) -> Tensor:
    return (scores.logsumexp(dim=2) - scores.diagonal(dim1=1, dim2=2)).mean()
