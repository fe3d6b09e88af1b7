"""Chapter 2: a map of MNIST's 4s and 9s, beside the classical methods."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse

from replicate import metrics
from replicate.datasets.digits import Digits
from replicate.graphs import nearest_neighbour_graph
from replicate.methods.classical import Maps, classical_map
from replicate.methods.drlim import Recipe
from replicate.runs import digits
from replicate.runs.fixed import ending_in, fixed_maps
from replicate.runs.run import Measurements, Run
from replicate.training import embed
from replicate.training.loop import Fit

METHODS = ("pca", "mds", "isomap", "lle", "even_lle", "eigenmaps", "hessian")


@dataclass(frozen=True)
class Settings(digits.DigitSettings):
    neighbours: PositiveInt = 5
    steps: PositiveInt = 1500
    repulsion_weight: NonNegativeFloat = 0.1
    other_margins: tuple[PositiveFloat, PositiveFloat] = (0.1, 10.0)
    # For each method, the count with the best accuracy on validation images.
    isomap_neighbours: PositiveInt = 5
    lle_neighbours: PositiveInt = 5
    even_lle_neighbours: PositiveInt = 10  # LLE at its most even, where 5 is its most accurate
    eigenmaps_neighbours: PositiveInt = 5
    hessian_neighbours: PositiveInt = 100


SETTINGS = {
    "quick": Settings(
        seeds=2, train_each=400, test_each=100, steps=100, edges=32, hessian_neighbours=30
    ),
    "cpu": Settings(),
    "gpu": Settings(steps=10_000, edges=256),
}
MINIATURE = {"train_each": 60, "test_each": 20, "edges": 16, "hessian_neighbours": 30}


def pixel_graph(run: Run[Settings], seed: int) -> sparse.csr_array:
    return run.once(
        nearest_neighbour_graph, digits.draw(run, seed)[0].images, run.settings.neighbours
    )


def variations(run: Run[Settings], seed: int) -> dict[str, Recipe]:
    """The main recipe with another margin, or another weighting of the pairs."""
    main, graph = run.settings.recipe(run.settings.repulsion_weight), pixel_graph(run, seed)
    small, large = run.settings.other_margins
    n = graph.shape[0]
    return {
        "small_margin": replace(main, margin=small),
        "large_margin": replace(main, margin=large),
        "equal_kinds": replace(main, repulsion_weight=1.0),
        # Weighting each kind's mean by its count makes every pair count the same.
        "equal_pairs": replace(main, repulsion_weight=n * (n - 1) / graph.nnz - 1),
        "pair_by_pair": replace(main, sampler="pairs", reduction="mean", repulsion_weight=1.0),
    }


def train_map(run: Run[Settings], seed: int, recipe: Recipe) -> Fit:
    images, graph = digits.draw(run, seed)[0].images, pixel_graph(run, seed)
    return digits.train(run, images, graph, recipe, seed)


def drlim_maps(run: Run[Settings], seed: int, recipe: Recipe) -> Maps:
    train, test = digits.draw(run, seed)
    network = train_map(run, seed, recipe).network
    return embed(network, train.images), embed(network, test.images)


def classical_maps(run: Run[Settings], seed: int, method: str) -> Maps:
    train, test = digits.draw(run, seed)
    neighbours = getattr(run.settings, f"{method}_neighbours", 1)
    return run.once(
        classical_map, method.removeprefix("even_"), train.images, test.images, neighbours
    )


def scores(maps: Maps, train: Digits, test: Digits, prefix: str = "") -> Measurements:
    seen, unseen = maps
    slants: list[np.ndarray] = [metrics.slant(part.images[:, 0]) for part in (train, test)]
    return {
        f"{prefix}accuracy": metrics.knn_accuracy(seen, train.labels, unseen, test.labels),
        f"{prefix}slant_r2": metrics.knn_r2(seen, slants[0], unseen, slants[1]),
        f"{prefix}unevenness": metrics.unevenness(unseen),
    }


def measure(run: Run[Settings], seed: int) -> Measurements:
    train, test = digits.draw(run, seed)
    maps = drlim_maps(run, seed, run.settings.recipe(run.settings.repulsion_weight))
    measured = scores(maps, train, test)
    measured["radius"] = metrics.rms_radius(maps[1])
    measured["train_accuracy"] = metrics.leave_one_out_accuracy(maps[0], train.labels)
    measured["accuracy_drop"] = measured["train_accuracy"] - measured["accuracy"]
    return measured | scores(classical_maps(run, seed, "lle"), train, test, "lle_")


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    train, test = digits.draw(run, seed)
    measured: Measurements = {}
    for method in METHODS:
        if method != "lle":  # it decides a claim, so it has every seed
            measured |= scores(classical_maps(run, seed, method), train, test, f"{method}_")
    for name, recipe in variations(run, seed).items():
        maps = drlim_maps(run, seed, recipe)
        measured |= scores(maps, train, test, f"{name}_") | {
            f"{name}_radius": metrics.rms_radius(maps[1])
        }
    return measured


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    train, test = digits.draw(run, 0)
    maps = fixed_maps(train.images, test.images, 2)
    fixed = scores(maps, train, test, "fixed_")
    fixed["fixed_train_accuracy"] = metrics.leave_one_out_accuracy(maps[0], train.labels)
    return ending_in(measured, "radius", "unevenness") | fixed
