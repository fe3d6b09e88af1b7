"""Four synthetic views, with one hidden factor for every region of the information diagram."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import torch
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from torch import Generator, Tensor

from replicate.losses.infonce import unit_length, view_pairs

SCORED = 4000  # samples that fit the read-out of the factors, and as many that test it
VIEWS = 4
SUBSETS = [seen for size in range(VIEWS) for seen in combinations(range(VIEWS), size + 1)]
SEEN_BY = [[f for f, seen in enumerate(SUBSETS) if view in seen] for view in range(VIEWS)]


def pair_counts(graph: str) -> list[int]:
    """For each factor, how many of the graph's pairs see it in both views."""
    pairs = view_pairs(VIEWS, graph)
    return [sum(i in seen and j in seen for i, j in pairs) for seen in SUBSETS]


def draw_views(count: int, noise: float, generator: Generator) -> tuple[Tensor, list[Tensor]]:
    """Independent Gaussian factors (count, 15), and each view's noisy copy of its 8."""
    draws = torch.randn(
        1 + VIEWS, count, len(SUBSETS), generator=generator, device=generator.device
    )
    factors, errors = draws[0], draws[1:]
    return factors, [(factors + noise * e)[:, f] for e, f in zip(errors, SEEN_BY, strict=True)]


def read_factors(
    embed: Callable[[list[Tensor]], list[Tensor]], noise: float, seed: int = 0
) -> np.ndarray:
    """For each factor, the R2 of a linear read-out from all the embeddings, on fresh samples."""
    factors, views = draw_views(2 * SCORED, noise, Generator().manual_seed(seed))
    z = torch.cat([unit_length(embeddings) for embeddings in embed(views)], dim=1).numpy(force=True)
    guesses = LinearRegression().fit(z[:SCORED], factors[:SCORED].numpy()).predict(z[SCORED:])
    return r2_score(factors[SCORED:].numpy(), guesses, multioutput="raw_values")
