"""Four synthetic views, with one hidden factor for every region of the information diagram."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from torch import Generator, Tensor, nn

from replicate.encoders import mlp
from replicate.losses.infonce import multiview_loss, unit_length, view_pairs
from replicate.training import Schedule, train

VIEWS = 4
SUBSETS = [seen for size in range(VIEWS) for seen in combinations(range(VIEWS), size + 1)]
SEEN_BY = [[f for f, seen in enumerate(SUBSETS) if view in seen] for view in range(VIEWS)]
SCORED = 4000  # samples that fit the read-out, and as many that test it


@dataclass(frozen=True)
class Recipe:
    schedule: Schedule
    batch: int
    dimensions: int  # of the embedding; a view sees 8 factors
    noise: float
    temperature: float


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


def decodability(graph: str, recipe: Recipe, seed: int, device: torch.device) -> np.ndarray:
    """Train on the graph. For each factor, the R2 of a linear read-out of all the embeddings.

    The graph "untrained" gives the encoders that training starts from.
    """

    def build() -> nn.Module:
        return nn.ModuleList(mlp(len(seen), 64, recipe.dimensions) for seen in SEEN_BY)

    def batch_loss(encoders: Any, generator: Generator) -> Tensor:
        views = draw_views(recipe.batch, recipe.noise, generator)[1]
        z = [encoder(view) for encoder, view in zip(encoders, views, strict=True)]
        return multiview_loss(z, graph, recipe.temperature)

    if graph == "untrained":
        torch.manual_seed(seed)
        encoders = build()
    else:
        encoders = train(build, batch_loss, recipe.schedule, seed=seed, device=device)[0].cpu()
    factors, views = draw_views(2 * SCORED, recipe.noise, Generator().manual_seed(seed))
    with torch.no_grad():
        z = torch.cat(
            [unit_length(e(v)) for e, v in zip(encoders.children(), views, strict=True)], 1
        )
    read_out = LinearRegression().fit(z[:SCORED].numpy(), factors[:SCORED].numpy())
    guesses = read_out.predict(z[SCORED:].numpy())
    return r2_score(factors[SCORED:].numpy(), guesses, multioutput="raw_values")
