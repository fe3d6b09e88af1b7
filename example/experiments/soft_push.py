"""Does DrLIM need a margin, or will a push that fades with distance do?

The notebook builds the method in its own cells. This module repeats it for every seed.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from replicate.claims import Claim, Comparison
from replicate.graphs import nearest_neighbour_graph
from replicate.losses import attraction, repulsion
from replicate.metrics import knn_accuracy, rms_radius
from replicate.models import mnist_network
from replicate.samplers import edge_sampler
from replicate.training import Schedule, embed, train
from replicate.views import padded


@dataclass(frozen=True)
class Settings:
    seeds: PositiveInt = 5
    held_out: Literal["test", "validation"] = "test"  # what the maps are scored on
    dataset: str = "mnist"  # loaded into run.data; the quick profile gets a stand-in
    images: Annotated[int, Field(ge=16)] = 4000  # the most to train on
    edges: Annotated[int, Field(ge=2)] = 64  # in each batch
    steps: PositiveInt = 500
    peak_rate: PositiveFloat = 5e-3
    push_weight: NonNegativeFloat = 0.1


SETTINGS = {
    "quick": Settings(seeds=1, images=640, edges=32, steps=150),
    "cpu": Settings(),
    "gpu": Settings(),
}

# Fix a criterion before you see a result.
CLAIMS = [
    Claim(
        id="soft_push.digits",
        chapter="soft_push",
        statement="A push that fades with distance also sorts 4s from 9s.",
        criterion="15-NN digit accuracy is higher than that of the untrained network.",
        test=Comparison(("accuracy", "untrained_accuracy"), smallest_effect=0.005),
        controls={"untrained": "untrained_accuracy", "no push": "no_push_accuracy"},
    )
]


class Digits(NamedTuple):
    images: np.ndarray  # (n, 1, 32, 32)
    labels: np.ndarray


def draw(run, seed):
    """Return this seed's 4s and 9s: those to train on, and those to score on.

    A fifth of the training set is kept for validation, so a pilot never needs a test image.
    """
    settings = run.settings
    data = run.data[settings.dataset]
    is_wanted = np.isin(data["labels"], (4, 9))
    rows = np.flatnonzero(is_wanted & ~data["test"])
    rows = np.random.default_rng(seed).permutation(rows)
    validation_rows, training_rows = np.split(rows, [len(rows) // 5])
    if settings.held_out == "validation":
        held_rows = validation_rows
    else:
        held_rows = np.flatnonzero(is_wanted & data["test"])

    def digits(rows):
        return Digits(padded(data["images"][rows]), data["labels"][rows])

    return digits(training_rows[: settings.images]), digits(held_rows)


def fading_push(distance):
    return (-distance).exp()


def margin_push(distance):
    return repulsion(distance, margin=1.0)


def no_push(distance):
    return 0 * distance


def fit(images, graph, push, settings, trial):
    """Train a map in which the graph's edges pull, and all other pairs push."""
    draw_pairs = edge_sampler(graph, settings.edges, device=trial.device)
    on_device = torch.as_tensor(images).to(trial.device)

    def batch_loss(network, generator):
        pairs = draw_pairs(generator)
        points = network(on_device[pairs.samples])
        distance = (points[pairs.first] - points[pairs.second]).norm(dim=1)
        pull_energy = attraction(distance[~pairs.dissimilar]).mean()
        push_energy = push(distance[pairs.dissimilar]).mean()
        return pull_energy + settings.push_weight * push_energy

    schedule = Schedule(settings.steps, settings.peak_rate)
    network, _ = train(mnist_network, batch_loss, schedule, **vars(trial))
    return network.cpu()


def trained(run, seed, push):
    """Return this seed's network. ``run.once`` lets ``--resume`` reuse a finished training."""
    seen, _ = draw(run, seed)
    graph = run.once(nearest_neighbour_graph, seen.images)
    return run.once(fit, seen.images, graph, push, run.settings, run.trial(seed))


def scores(run, seed, network, prefix=""):
    """Return the accuracy and the radius of the network's map of the held-out digits."""
    seen, unseen = draw(run, seed)
    seen_points = embed(network, seen.images)
    points = embed(network, unseen.images)
    return {
        f"{prefix}accuracy": knn_accuracy(seen_points, seen.labels, points, unseen.labels),
        f"{prefix}radius": rms_radius(points),
    }


def measure(run, seed):
    """Score the two networks that decide the claim."""
    torch.manual_seed(seed)  # the weights that this seed's training starts from
    untrained = mnist_network()
    measured = scores(run, seed, untrained, "untrained_")
    measured |= scores(run, seed, trained(run, seed, fading_push))
    return measured


def measure_once(run, seed):
    """Score two variations that decide no claim, and so need only the first seed."""
    measured = scores(run, seed, trained(run, seed, margin_push), "margin_")
    measured |= scores(run, seed, trained(run, seed, no_push), "no_push_")
    return measured


def signed_scores(run, measured):
    """Return the scores that, beside the first losses, tell whether a result is stale.

    An accuracy can flip between processors, so this takes the radii.
    """
    return {name: value for name, value in measured.items() if name.endswith("radius")}
