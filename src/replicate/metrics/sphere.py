"""How embeddings (n, d) lie on the unit sphere. Each function scales them to length 1 first."""

import torch
from torch import Tensor

from replicate.losses.infonce import unit_length


def radius(z: Tensor) -> float:
    """Return the RMS distance from the mean: 0 for one point, and at most 1."""
    points = unit_length(z)
    return float((points - points.mean(dim=0)).square().sum(dim=1).mean().sqrt())


def alignment(first: Tensor, second: Tensor) -> float:
    """Return the mean squared distance between matching rows (Wang and Isola 2020). 0 is best."""
    return float((unit_length(first) - unit_length(second)).square().sum(dim=1).mean())


def uniformity(z: Tensor) -> float:
    """Return log mean exp(-2 D²) over all pairs (Wang and Isola 2020): 0 for one point.

    Points that are spread evenly over a sphere of many dimensions come near -4.
    """
    squared_distances = torch.pdist(unit_length(z)).square()
    return float((-2 * squared_distances).exp().mean().log())


def spectrum(z: Tensor) -> Tensor:
    """Return the spread along each principal axis, with the largest first."""
    points = unit_length(z)
    return torch.linalg.svdvals(points - points.mean(dim=0)) / len(points) ** 0.5


def effective_dimensions(z: Tensor) -> float:
    """Return how many axes of equal variance would give a spectrum as even: from 1 to d."""
    variances = spectrum(z).double().square()
    if variances.sum() == 0:
        return 1.0
    return float(variances.sum() ** 2 / variances.square().sum())
