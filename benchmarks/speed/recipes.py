"""CMC: the time to a probe of 60% on STL-10's validation images, by three recipes."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
from PIL import Image
from steps import one_by_one
from timing import Row
from torch import Generator, Tensor

from replicate.datasets import load_stl10
from replicate.datasets.photographs import Split, split_images
from replicate.experiments.stl10 import SETTINGS
from replicate.methods.cmc import Branches, Contrastive, fit_views
from replicate.metrics.costs import gathered_scores
from replicate.models.encoders import mlp
from replicate.probes import linear_probe
from replicate.runs.photographs import arm_for, probe
from replicate.training.batches import random_rows
from replicate.training.loop import Trial
from replicate.views import lab_views, resized
from replicate.views.colour import AB_SCALE, L_CENTRE, L_SCALE

WANTED, PATIENCE = 0.6, 20  # a rival is stopped once it has taken so many times our time
OURS = SETTINGS["cpu"]
FOUR_LAYERS = replace(
    OURS,
    **{"encoder": "four_layers", "optimiser": "adam", "stored_size": 48, "width": 24},
    **{"second_share": 1, "peak_rate": 2e-3, "temperature": 0.2},
)
AUTHORS = replace(OURS, optimiser="sgd", peak_rate=0.03, weight_decay=1e-4, temperature=0.1)


@cache
def images(side: int) -> Split:
    return split_images(load_stl10(), side, "validation")


def ours(steps: int) -> Branches:
    arm = arm_for(replace(OURS, steps=steps))
    return arm.fit(images(OURS.stored_size).pretraining, Trial()).network


def four_layers(steps: int) -> Branches:
    arm = arm_for(replace(FOUR_LAYERS, steps=steps))

    def build() -> Contrastive:
        encoders = arm.encoders()
        return Contrastive(encoders, [mlp(e.width, 512, 128) for e in encoders], arm.recipe)

    return arm.fit(images(FOUR_LAYERS.stored_size).pretraining, Trial(), build).network


def authors(steps: int) -> Branches:
    """A bank that is read by copying, NCE with a frozen Z, SGD, and one crop for each picture."""
    arm = arm_for(replace(AUTHORS, steps=steps), 4096, z_momentum=1.0)
    rgb, random = images(OURS.stored_size).pretraining, np.random.default_rng(0)
    pictures = [Image.fromarray(picture.transpose(1, 2, 0)) for picture in rgb]

    def batches(size: int, generator: Generator) -> tuple[list[Tensor], Tensor]:
        rows, area = random_rows(len(rgb), size, generator), random.uniform(0.2, 1, size)
        ratio = np.exp(random.uniform(-1, 1, size) * math.log(4 / 3)).clip(area, 1 / area)
        sides = np.sqrt([area * ratio, area / ratio])
        centres = random.uniform(-1, 1, (2, size)) * (1 - sides)
        sides[0] *= random.choice([-1, 1], size)
        crops = one_by_one([pictures[row] for row in rows], np.vstack([centres, sides]).T)
        lab = torch.as_tensor(crops).permute(0, 3, 1, 2)
        return [(lab[:, :1] - L_CENTRE) / L_SCALE, lab[:, 1:] / AB_SCALE], rows

    def build() -> Contrastive:
        model = arm.cmc(len(rgb))
        for bank in model.banks:
            bank.scores = partial(lambda bank, *draw: gathered_scores(bank, *draw[:4]), bank)
        return model

    return fit_views(build, batches, arm.recipe, Trial()).network


def our_probe(model: Branches) -> float:
    return probe(arm_for(OURS), model, images(OURS.stored_size), "cpu")


@torch.no_grad()
def small_probe(model: Branches) -> float:
    """At the size of a crop, and with no mirror image."""
    split, arguments = images(FOUR_LAYERS.stored_size), []
    for part in (split.train, split.test):
        views = lab_views(resized(torch.as_tensor(part.images), FOUR_LAYERS.size))
        arguments += [torch.cat(model.features(views), dim=1).numpy(), part.labels]
    return linear_probe(*arguments)


@cache
def timed(train: Callable[[int], Branches], steps: int) -> tuple[Branches, float]:
    start = time.perf_counter()
    return train(steps), time.perf_counter() - start


def seconds_to_probe(
    train: Callable[[int], Branches], score: Callable[[Branches], float], most: float = math.inf
) -> tuple[float, bool]:
    """The time of the shortest whole schedule that gets there, or of the last that did not.

    The steps double, and then the rung between the last two is tried.
    """

    def attempt(steps: int) -> tuple[float, bool]:
        model, seconds = timed(train, steps)
        accuracy = score(model)
        print(
            f"  {train.__name__}, {score.__name__}, {steps} steps: {seconds:.1f} s, {accuracy:.1%}"
        )
        return seconds, accuracy >= WANTED

    steps = 50
    while not (last := attempt(steps))[1] and last[0] < most:
        steps *= 2
    return between if last[1] and (between := attempt(round(steps / math.sqrt(2))))[1] else last


def recipe(rounds: int) -> Iterator[Row]:
    for side in (OURS.stored_size, FOUR_LAYERS.stored_size):
        images(side)
    ours(10)  # warms up
    own, _ = seconds_to_probe(ours, our_probe)
    rivals = {
        "Four layers and Adam": (four_layers, small_probe, 5),
        "Four layers and Adam, with our probe": (four_layers, our_probe, 5),
        "The authors' way": (authors, our_probe, 10),
    }
    for name, (train, score, goal) in rivals.items():
        seconds, arrived = seconds_to_probe(train, score, PATIENCE * own)
        unit = "{:.1f}x as fast" + ("" if arrived else ", or more")
        yield Row(f"CMC to a probe of {WANTED:.0%}", name, np.array([seconds / own]), unit, goal)
