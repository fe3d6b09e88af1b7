"""Judging features when only a few pictures of each class have a label."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from replicate.datasets.photographs import Photographs, Split
from replicate.devices import Device
from replicate.methods.cmc import Branches
from replicate.methods.rivals import Supervised
from replicate.probes import linear_probe
from replicate.setups.photographs import PhotographArm, probe
from replicate.training.loop import Trial


def labelled_rows(labels: np.ndarray, per_class: int, seed: int) -> np.ndarray:
    """Draw so many rows of each class. With one seed, a larger draw includes a smaller one."""
    order = np.random.default_rng(seed).permutation(len(labels))
    by_class = [order[labels[order] == label][:per_class] for label in np.unique(labels)]
    return np.concatenate(by_class)


def probes_by_count(
    arm: PhotographArm,
    model: Branches,
    split: Split,
    counts: Sequence[int],
    seed: int,
    device: Device,
) -> dict[int, float]:
    """Return the frozen model's probe, for each number of labels in a class."""
    train = arm.features(model, split.train.images, device)
    test = arm.features(model, split.test.images, device)
    labels = split.train.labels
    probes = {}
    for count in counts:
        rows = labelled_rows(labels, count, seed)
        few = (train[rows], labels[rows])
        probes[count] = linear_probe(*few, test, split.test.labels, device=device)
    return probes


def train_on_few(split: Split, arm: PhotographArm, per_class: int, trial: Trial) -> float:
    """Train the encoders on so many labelled pictures of each class alone, and probe them."""
    rows = labelled_rows(split.train.labels, per_class, trial.seed)
    few = Photographs(split.train.images[rows], split.train.labels[rows])
    arm = replace(arm, recipe=replace(arm.recipe, batch=min(arm.recipe.batch, len(rows))))
    model = arm.fit(few.images, trial, partial(_supervised, arm, few.labels)).network
    return probe(arm, model, replace(split, train=few), trial.device)


def _supervised(arm: PhotographArm, labels: np.ndarray) -> Supervised:
    return Supervised(arm.encoders(), labels)
