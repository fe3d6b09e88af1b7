"""DrLIM (Hadsell, Chopra and LeCun 2006): draw pairs from a graph, map both ends with one
network, and descend on the energy of the springs between them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import torch
from scipy import sparse
from torch import Generator, Tensor, nn

from replicate.devices import Device, float64_device
from replicate.graphs import as_graph
from replicate.losses import attraction, contrastive_loss, repulsion
from replicate.samplers import Pairs, Sampler, all_pairs, edge_sampler, pair_sampler
from replicate.training.loop import Fit, Schedule, Trial, fit_model


@dataclass(frozen=True)
class Recipe:
    schedule: Schedule
    sampler: Literal["edges", "pairs", "all"]
    batch: int = 0  # edges or pairs drawn at each step, each of two samples
    margin: float = 1.0
    reduction: str = "balanced"  # as for the loss, or "unbiased": the paper's objective from edges
    repulsion_weight: float = 1.0
    edge_share: float = 0.0  # for the "pairs" sampler


def choose_pairs(graph: sparse.sparray, recipe: Recipe, device: torch.device | str) -> Sampler:
    if recipe.sampler == "edges":
        return edge_sampler(graph, recipe.batch, device=device)
    if recipe.sampler == "pairs":
        return pair_sampler(graph, recipe.batch, edge_share=recipe.edge_share, device=device)
    return all_pairs(graph, device=device)


def spring_energy(points: Tensor, pairs: Pairs, recipe: Recipe) -> Tensor:
    """The loss of a batch's pairs, from the points (b, d) of its samples."""
    return contrastive_loss(
        points.index_select(0, pairs.first),  # (pairs, d)
        points.index_select(0, pairs.second),
        pairs.dissimilar,
        recipe.margin,
        recipe.reduction,
        repulsion_weight=recipe.repulsion_weight,
    )


def unbiased_energy(degree: Tensor, points: Tensor, pairs: Pairs, recipe: Recipe) -> Tensor:
    """An estimate of ``energy_of_all_pairs`` from a batch of edges.

    The ends of the edges also serve as random pairs. A sample comes up in proportion to its
    number of neighbours, its ``degree``, so such a pair is divided by both of those.
    """
    one, other = points.chunk(2)
    pull = attraction(torch.linalg.vector_norm(one - other, dim=1)).mean()
    ends = points.index_select(0, pairs.first), points.index_select(0, pairs.second)
    push = repulsion(torch.linalg.vector_norm(ends[0] - ends[1], dim=1), recipe.margin)
    own = degree[pairs.samples]
    weighted = pairs.dissimilar * push / (own[pairs.first] * own[pairs.second])
    return pull + degree.sum() * weighted.sum() / (len(push) - len(one))


def energy_of_all_pairs(
    points: np.ndarray, graph: sparse.sparray, margin: float, device: Device = "cpu"
) -> float:
    """The paper's objective, in which every pair counts the same, per similar pair."""
    z = torch.as_tensor(points).to(float64_device(device)).double()
    i, j = as_graph(graph).nonzero()
    similar = torch.linalg.vector_norm(z[i] - z[j], dim=1)
    everyone = sum(repulsion(torch.cdist(part, z), margin).sum() for part in z.split(256))
    push = everyone - repulsion(similar, margin).sum() - len(z) * margin**2 / 2  # less each itself
    return float((attraction(similar).sum() + push) / len(i))


def fit_map(
    build_network: Callable[[], nn.Module],
    samples: np.ndarray | Tensor,
    graph: sparse.sparray,
    recipe: Recipe,
    trial: Trial,
    *,
    augment: Callable[[Tensor, Generator], Tensor] | None = None,
    loss: Callable[[Tensor, Pairs, Recipe], Tensor] = spring_energy,
    snapshots: bool = True,
) -> Fit:
    """Train a network to map samples that the graph joins to nearby points.

    The snapshots are the network after 1, 2, 4, ... steps.
    """
    on_device = torch.as_tensor(samples).to(trial.device)
    draw_pairs = choose_pairs(graph, recipe, trial.device)

    if recipe.reduction == "unbiased":
        loss = partial(unbiased_energy, on_device.new_tensor(as_graph(graph).sum(axis=1)))

    def batch_loss(network: nn.Module, generator: Generator) -> Tensor:
        pairs = draw_pairs(generator)
        batch = on_device.index_select(0, pairs.samples)
        # Both branches are one network, so each sample goes through it once.
        points = network(augment(batch, generator) if augment else batch)
        return loss(points, pairs, recipe)

    doublings = [2**power for power in range(recipe.schedule.steps.bit_length()) if snapshots]
    return fit_model(build_network, batch_loss, recipe.schedule, trial, doublings)
