"""CMC: how soon the book's recipe reaches the probe that the authors' recipe ends at."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from timing import LONG_ROUNDS, Row

from replicate.datasets import load_tiny_imagenet
from replicate.datasets.photographs import Split, split_images
from replicate.experiments.scale.arms import authors_arm
from replicate.experiments.scale.settings import MIDDLE
from replicate.methods.cmc import fit_views
from replicate.setups.photographs import PhotographArm, arm_for, probe
from replicate.training.loop import Trial

GOAL = 10
RUNG = math.sqrt(2)  # from one length of schedule to the next


class Attempt(NamedTuple):
    seconds: float
    probe: float


@cache
def pictures() -> Split:
    """Return Tiny ImageNet's training pictures, with a fifth of them held out to be scored."""
    dataset = load_tiny_imagenet()
    return split_images(dataset, MIDDLE.stored_size, "validation", probed=MIDDLE.probed)


def attempt(arm: PhotographArm, seed: int) -> Attempt:
    """Train and probe the arm. Only its steps are timed, and not the conversion to Lab."""
    split = pictures()
    batches = arm.batches(split.pretraining, "cpu")
    build = partial(arm.new_model, len(split.pretraining))
    start = time.perf_counter()
    fit = fit_views(build, batches, arm.recipe, Trial(seed))
    seconds = time.perf_counter() - start
    accuracy = probe(arm, fit.network, split, "cpu")
    print(f"  {arm.recipe.schedule.steps} steps: {seconds:.1f} s, {accuracy:.1%}", flush=True)
    return Attempt(seconds, accuracy)


def seconds_to_probe(wanted: float, seed: int) -> float:
    """Return the time of the book's shortest whole schedule that reaches this probe, or infinity.

    The first schedule that it tries is about as short as the goal asks.
    """
    steps = MIDDLE.steps / GOAL
    while steps <= MIDDLE.steps:
        ours = attempt(arm_for(replace(MIDDLE, steps=round(steps))), seed)
        if ours.probe >= wanted:
            return ours.seconds
        steps *= RUNG
    return math.inf


def recipe(rounds: int) -> Iterator[Row]:
    gains = np.empty(LONG_ROUNDS)
    for seed in range(LONG_ROUNDS):
        theirs = attempt(authors_arm(MIDDLE), seed)
        gains[seed] = theirs.seconds / seconds_to_probe(theirs.probe, seed)
    work = "The book's recipe, to the probe that the authors' ends at"
    yield Row(work, "The authors' recipe", gains, "{:.1f}x as fast", least=GOAL)
