"""InfoNCE on local features, which gets many terms out of few images."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from replicate.errors import InputError
from replicate.losses.infonce import both_ways, check_temperature, unit_length


class PatchEmbeddings(NamedTuple):
    whole: Tensor  # (n, d)
    local: Tensor  # (n, places, d)


def global_local_loss(whole: Tensor, local: Tensor, temperature: float) -> Tensor:
    """Pick each of an image's local embeddings (n, places, d) from its global one (n, d).

    The negatives are all the places of all the other images, as in Deep InfoMax (Hjelm et al.
    2019). This is one direction of the paper's patch loss.
    """
    if local.ndim != 3 or len(local) != len(whole) or len(local) < 2:
        shapes = f"{tuple(whole.shape)} and {tuple(local.shape)}"
        raise ValueError(f"need shapes (n, d) and (n, places, d) with n at least 2, got {shapes}")
    images, places, _ = local.shape
    check_temperature(temperature)
    anchors = unit_length(whole) / temperature
    candidates = local.flatten(0, 1).to(anchors.dtype)
    # Dividing the scores by these is twice as fast as scaling so many candidates.
    lengths = candidates.square().sum(dim=1).clamp(min=1e-12).sqrt()
    scores = (anchors @ candidates.T / lengths).view(images, images, places)
    positives = scores.diagonal().T  # (n, places)
    is_own = torch.eye(images, dtype=torch.bool, device=scores.device)
    by_image = scores.logsumexp(dim=2).masked_fill(is_own, -math.inf)
    negatives = by_image.logsumexp(dim=1, keepdim=True)  # (n, 1)
    return (torch.logaddexp(positives, negatives) - positives).mean()


def same_place_loss(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """At each place, pick an image's local embedding in one view from that in the other.

    Both have shape (n, places, d). The two directions are added, and the places averaged.
    Negatives come from the same place in other images. A network can tell where in the frame a
    feature lies, so those from other places would be too easy.
    """
    if first.ndim != 3 or first.shape != second.shape or len(first) < 2:
        shapes = f"{tuple(first.shape)} and {tuple(second.shape)}"
        raise ValueError(f"need one shape (n, places, d) with n at least 2, got {shapes}")
    return torch.vmap(both_ways, in_dims=(1, 1, None))(first, second, temperature).mean()


def patch_loss(
    kind: str, first: PatchEmbeddings, second: PatchEmbeddings, temperature: float
) -> Tensor:
    """Return the loss of one pair of views, in both directions."""
    if kind == "global_local":
        one_way = global_local_loss(first.whole, second.local, temperature)
        other_way = global_local_loss(second.whole, first.local, temperature)
        return one_way + other_way
    if kind == "same_place":
        return same_place_loss(first.local, second.local, temperature)
    if kind == "whole_image":
        return both_ways(first.whole, second.whole, temperature)
    raise InputError(
        f"unknown patch loss {kind!r}: choose from global_local, same_place, whole_image"
    )
