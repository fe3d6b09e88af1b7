"""Losses that have no negatives: SimSiam's (Chen and He 2021) and VICReg's (Bardes et al. 2022)."""

import torch
from torch import Tensor
from torch.nn.functional import relu

from replicate.losses.infonce import unit_length


def cosine_pull(first: Tensor, second: Tensor) -> Tensor:
    """Return minus the mean cosine between matching rows (n, d). It is -1 at best."""
    return -(unit_length(first) * unit_length(second)).sum(dim=1).mean()


def invariance_term(first: Tensor, second: Tensor) -> Tensor:
    """Return the mean squared difference between matching rows (n, d)."""
    return (first - second).square().mean()


def variance_term(z: Tensor) -> Tensor:
    """Return by how much the coordinates' spreads over the batch (n, d) fall short of 1."""
    spreads = (z.var(dim=0) + 1e-4).sqrt()
    return relu(1 - spreads).mean()


def covariance_term(z: Tensor) -> Tensor:
    """Return the squared covariances between different coordinates, summed and divided by d."""
    covariance = torch.cov(z.T)
    between = covariance - torch.diag(covariance.diagonal())
    return between.square().sum() / len(covariance)
