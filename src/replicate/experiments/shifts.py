"""Chapter 3: shifted digits, with neighbours from pixels and from prior knowledge."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from replicate.datasets.digits import Digits
from replicate.graphs import nearest_neighbour_graph, with_copies
from replicate.methods.classical import Maps, lle_on_graph
from replicate.metrics import knn_accuracy, within_group_share
from replicate.runs import digits
from replicate.runs.fixed import ending_in, fixed_arrays, fixed_maps, summary
from replicate.runs.run import Measurements, Run
from replicate.training import embed
from replicate.training.loop import Fit
from replicate.views import SHIFTS, shifted

GraphKind = Literal["pixel", "prior"]


@dataclass(frozen=True)
class Settings(digits.DigitSettings):
    neighbours: PositiveInt = 5
    steps: PositiveInt = 3000
    repulsion_weight: NonNegativeFloat = 0.1


SETTINGS = {
    "quick": Settings(seeds=1, train_each=300, test_each=100, steps=400, edges=32),
    "cpu": Settings(),
    "gpu": Settings(steps=20_000, edges=256),
}
MINIATURE = {"train_each": 60, "test_each": 20, "edges": 16}


@dataclass(frozen=True)
class Shifted:
    """Five rows for each digit, one for each shift."""

    images: np.ndarray
    labels: np.ndarray
    shift: np.ndarray
    original: np.ndarray  # which digit this row is a copy of


def with_shifts(originals: Digits) -> Shifted:
    count, copies = len(originals.labels), len(SHIFTS)
    return Shifted(
        shifted(originals.images),
        originals.labels.repeat(copies),
        np.tile(SHIFTS, count),
        np.arange(count).repeat(copies),
    )


def draw(run: Run[Settings], seed: int) -> tuple[Shifted, Shifted]:
    train, test = digits.draw(run, seed)
    return with_shifts(train), with_shifts(test)


def training_graph(run: Run[Settings], train: Shifted, kind: GraphKind) -> sparse.csr_array:
    neighbours = run.settings.neighbours
    if kind == "pixel":
        return run.once(nearest_neighbour_graph, train.images, neighbours)
    unshifted = train.images[train.shift == 0]
    return with_copies(run.once(nearest_neighbour_graph, unshifted, neighbours), len(SHIFTS))


def train_map(run: Run[Settings], seed: int, kind: GraphKind) -> Fit:
    s, train = run.settings, draw(run, seed)[0]
    graph = training_graph(run, train, kind)
    return digits.train(run, train.images, graph, s.recipe(s.repulsion_weight), seed)


def drlim_maps(run: Run[Settings], seed: int, kind: GraphKind) -> Maps:
    network = train_map(run, seed, kind).network
    train, test = draw(run, seed)
    return embed(network, train.images), embed(network, test.images)


def lle_maps(run: Run[Settings], seed: int) -> tuple[Maps, int]:
    """LLE on the pixel graph of training and test images together, and that graph's components."""
    train, test = draw(run, seed)
    images = np.concatenate([train.images, test.images])
    graph = run.once(nearest_neighbour_graph, images, run.settings.neighbours)
    maps = run.once(lle_on_graph, images, graph, len(train.images), 2)
    return maps, connected_components(graph)[0]


def scores(maps: Maps, train: Shifted, test: Shifted, prefix: str) -> Measurements:
    seen, unseen = maps
    return {
        f"{prefix}shift_accuracy": knn_accuracy(seen, train.shift, unseen, test.shift),
        f"{prefix}digit_accuracy": knn_accuracy(seen, train.labels, unseen, test.labels),
        f"{prefix}shift_variance": within_group_share(unseen, test.original),
    }


def measure(run: Run[Settings], seed: int) -> Measurements:
    train, test = draw(run, seed)
    measured: Measurements = {}
    for kind in ("pixel", "prior"):
        measured |= scores(drlim_maps(run, seed, kind), train, test, f"{kind}_")
    i, j = training_graph(run, train, "pixel").nonzero()
    return measured | {"edges_within_shift": float(np.mean(train.shift[i] == train.shift[j]))}


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    train, test = draw(run, seed)
    maps, components = lle_maps(run, seed)
    lle = scores(maps, train, test, "lle_")
    prior = scores(drlim_maps(run, seed, "prior"), train, test, "prior_")
    deficit = prior["prior_digit_accuracy"] - lle["lle_digit_accuracy"]
    return lle | {"lle_digit_deficit": deficit, "lle_components": components}


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    train, test = draw(run, 0)
    fixed = scores(fixed_maps(train.images, test.images, 2), train, test, "fixed_")
    # The pixel graph can fall into parts, and then LLE has no one answer.
    (rows,) = fixed_arrays((60, 4))
    fixed["fixed_lle"] = summary(abs(lle_on_graph(rows, nearest_neighbour_graph(rows), 40, 2)[1]))
    continuous = ("pixel_shift_variance", "prior_shift_variance", "within_shift", "components")
    return ending_in(measured, *continuous) | fixed
