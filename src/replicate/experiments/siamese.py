"""Training a DrLIM map: a network, a sampler and the loss, handed to the training loop."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from replicate.checkpoints import kept
from replicate.losses import contrastive_loss
from replicate.samplers import Pairs, Sampler, all_pairs, edge_sampler, pair_sampler
from replicate.training import Schedule, train


@dataclass(frozen=True)
class Recipe:
    schedule: Schedule
    sampler: Literal["edges", "pairs", "all"]
    batch: int = 0  # edges or pairs drawn at each step, each of two images
    margin: float = 1.0
    reduction: str = "balanced"
    repulsion_weight: float = 1.0
    edge_share: float = 0.0  # for the "pairs" sampler


@dataclass(frozen=True)
class Fit:
    network: nn.Module
    losses: np.ndarray
    snapshots: dict[int, nn.Module]  # the network after 1, 2, 4, ... steps


def siamese_loss(network: nn.Module, images: Tensor, pairs: Pairs, recipe: Recipe) -> Tensor:
    """Both branches are one network, so each image goes through it once."""
    points = network(images[pairs.samples])  # (b, d)
    return contrastive_loss(
        points.index_select(0, pairs.first),  # (pairs, d)
        points.index_select(0, pairs.second),
        pairs.dissimilar,
        recipe.margin,
        recipe.reduction,
        repulsion_weight=recipe.repulsion_weight,
    )


def fit_map(
    build_network: Callable[[], nn.Module],
    images: np.ndarray,
    graph: sparse.sparray,
    recipe: Recipe,
    seed: int,
    device: torch.device,
) -> Fit:
    """Train a network to map images that the graph joins to nearby points."""
    on_device = torch.as_tensor(images).to(device)
    sample = _sampler(graph, recipe, device)
    snapshots = kept({})

    def keep_snapshot(step: int, network: nn.Module) -> None:
        if step.bit_count() == 1:
            snapshots[step] = deepcopy(network).cpu()

    network, losses = train(
        build_network,
        lambda network, generator: siamese_loss(network, on_device, sample(generator), recipe),
        recipe.schedule,
        seed=seed,
        device=device,
        after_step=keep_snapshot,
    )
    return Fit(network.cpu(), losses, snapshots)


def _sampler(graph: sparse.sparray, recipe: Recipe, device: torch.device) -> Sampler:
    if recipe.sampler == "edges":
        return edge_sampler(graph, recipe.batch, device=device)
    if recipe.sampler == "pairs":
        return pair_sampler(graph, recipe.batch, edge_share=recipe.edge_share, device=device)
    return all_pairs(graph, device=device)
