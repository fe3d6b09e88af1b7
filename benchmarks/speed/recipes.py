"""CMC: the time to a probe of 60% on STL-10's validation images, by three recipes."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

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
from replicate.models.memory import MemoryBank
from replicate.probes import linear_probe
from replicate.setups.photographs import arm_for
from replicate.training.batches import random_rows
from replicate.training.loop import Trial
from replicate.views import lab_views, resized
from replicate.views.colour import AB_SCALE, L_CENTRE, L_SCALE

WANTED = 0.6
RUNG = math.sqrt(2)  # from one length of schedule to the next
PATIENCE = 1.2  # a rival's longest schedule, in units of the time that the goal allows it
OURS = SETTINGS["cpu"]
FOUR_LAYERS = replace(
    OURS,
    encoder="four_layers",
    optimiser="adam",
    stored_size=48,
    width=24,
    second_share=1,
    peak_rate=2e-3,
    temperature=0.2,
)
AUTHORS = replace(OURS, optimiser="sgd", peak_rate=0.03, weight_decay=1e-4, temperature=0.1)


Training = Callable[[int], Branches]  # for so many steps


class Attempt(NamedTuple):
    seconds: float
    probe: float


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
        heads = [mlp(encoder.width, 512, 128) for encoder in encoders]
        return Contrastive(encoders, heads, arm.recipe)

    return arm.fit(images(FOUR_LAYERS.stored_size).pretraining, Trial(), build).network


def scores_by_copying(
    bank: MemoryBank,
    anchors: Tensor,
    rows: Tensor,
    temperature: float,
    negatives: int,
    generator: Generator,
) -> Tensor:
    """Stand in for ``MemoryBank.scores``."""
    return gathered_scores(bank, anchors, rows, temperature, negatives)


def authors(steps: int) -> Branches:
    """Train with a bank that is read by copying, NCE with a frozen Z, SGD, and one crop."""
    arm = arm_for(replace(AUTHORS, steps=steps), 4096, z_momentum=1.0)
    rgb = images(OURS.stored_size).pretraining
    random = np.random.default_rng(0)
    pictures = [Image.fromarray(picture.transpose(1, 2, 0)) for picture in rgb]

    def batches(size: int, generator: Generator) -> tuple[list[Tensor], Tensor]:
        rows = random_rows(len(rgb), size, generator)
        area = random.uniform(0.2, 1, size)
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
            bank.scores = partial(scores_by_copying, bank)
        return model

    return fit_views(build, batches, arm.recipe, Trial()).network


@torch.no_grad()
def plain_features(model: Branches, photographs: np.ndarray) -> np.ndarray:
    features = []
    for batch in torch.as_tensor(photographs).split(128):
        views = lab_views(resized(batch, OURS.size))
        features.append(torch.cat(model.features(views), dim=1))
    return torch.cat(features).numpy()


def plain_probe(model: Branches) -> float:
    """Return the probe at the size of a crop, and with no mirror image.

    Chapter 6's probe gives 60% before any training.
    """
    split = images(FOUR_LAYERS.stored_size)
    train = plain_features(model, split.train.images)
    test = plain_features(model, split.test.images)
    return linear_probe(train, split.train.labels, test, split.test.labels)


def timed(train: Training, steps: int) -> tuple[Branches, float]:
    start = time.perf_counter()
    model = train(steps)
    return model, time.perf_counter() - start


def attempt(train: Training, steps: float) -> Attempt:
    model, seconds = timed(train, round(steps))
    probe = plain_probe(model)
    print(f"  {train.__name__}, {round(steps)} steps: {seconds:.1f} s, {probe:.1%}", flush=True)
    return Attempt(seconds, probe)


def shortest(train: Training, steps: float) -> Attempt:
    """Shorten the schedule from so many steps, and return the last attempt that reaches WANTED.

    If even the first does not, return that one.
    """
    best = attempt(train, steps)
    while best.probe >= WANTED:
        steps /= RUNG
        shorter = attempt(train, steps)
        if shorter.probe < WANTED:
            break
        best = shorter
    return best


def seconds_per_step(train: Training) -> float:
    train(2)  # warms up
    _, few = timed(train, 5)
    _, more = timed(train, 25)
    return (more - few) / 20


def recipe(rounds: int) -> Iterator[Row]:
    ours(5)  # warms up
    steps = 200.0
    own = attempt(ours, steps)
    while own.probe < WANTED:
        steps *= RUNG
        own = attempt(ours, steps)
    rivals = {"Four layers and Adam": (four_layers, 5), "The authors' way": (authors, 10)}
    for name, (train, goal) in rivals.items():
        rival = shortest(train, PATIENCE * goal * own.seconds / seconds_per_step(train))
        unit = "{:.1f}x as fast"
        if rival.probe < WANTED:
            name += f", stopped at {rival.probe:.1%}"
            unit += ", or more"
        ratio = np.array([rival.seconds / own.seconds])
        yield Row(f"CMC to a probe of {WANTED:.0%}", name, ratio, unit, least=goal)
