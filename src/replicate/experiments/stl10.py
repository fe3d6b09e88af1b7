"""Chapter 6: CMC on the lightness and colour of STL-10, beside four baselines."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Generator, nn

from replicate.datasets.photographs import Split
from replicate.information import Bound, estimate_bound
from replicate.losses import cosine_scores
from replicate.methods.cmc import Contrastive
from replicate.methods.rivals import Predictive, Supervised
from replicate.probes import linear_probe
from replicate.runs import photographs
from replicate.runs.fixed import ending_in
from replicate.runs.photographs import GPU, Arm, arm_for, draw
from replicate.runs.run import Measurements, Run
from replicate.training.loop import Fit, Trial

CANDIDATES = 256


@dataclass(frozen=True)
class Settings(photographs.PhotographSettings):
    seeds: PositiveInt = 3
    width: PositiveInt = 24
    steps: PositiveInt = 2400
    negatives: NonNegativeInt = 0  # from a memory bank; 0 takes the rest of the batch
    predictive_rate: PositiveFloat = 2e-3
    regression: Literal["l1", "l2"] = "l2"


SETTINGS = {
    "quick": Settings(seeds=1, stored_size=24, size=16, width=8, steps=120, batch=64),
    "cpu": Settings(),
    "gpu": Settings(**GPU, negatives=16_384, predictive_rate=1e-3),  # as in the authors' code
}
MINIATURE = {"batch": 16, "width": 8}
THINNING = {"stl10": 13}


def arms(s: Settings) -> dict[str, Arm]:
    """CMC crops each view by itself. Its rivals need both views of one crop."""
    cmc, rival = arm_for(s, negatives=s.negatives), arm_for(s)
    rival = replace(rival, views=replace(rival.views, one_crop=True))
    recipe = arm_for(replace(s, peak_rate=s.predictive_rate)).recipe
    return {"contrastive": cmc, "predictive": replace(rival, recipe=recipe), "supervised": rival}


def snapshot_steps(arm: Arm) -> set[int]:
    return {max(1, arm.recipe.schedule.steps // part) for part in (32, 8, 4, 2)}


def fit_arm(images: np.ndarray, arm: Arm, objective: str, target: Any, trial: Trial) -> Fit:
    """``target`` is the kind of regression for prediction, and the labels for supervision."""
    build = {
        "contrastive": partial(arm.cmc, len(images)),
        "predictive": lambda: Predictive(arm.encoders(), arm.views.channels, target),
        "supervised": lambda: Supervised(arm.encoders(), target),
    }[objective]
    return arm.fit(images, trial, build, snapshot_steps=snapshot_steps(arm))


def train_rivals(run: Run[Settings], seed: int) -> dict[str, Fit]:
    """The two objectives that need no labels."""
    images, arm = draw(run).pretraining, arms(run.settings)
    targets = {"contrastive": None, "predictive": run.settings.regression}
    calls = {o: (images, arm[o], o, target, run.trial(seed)) for o, target in targets.items()}
    return run.each(fit_arm, calls)


def probe_pixels(split: Split, arm: Arm) -> float:
    train, test = (
        torch.cat(arm.views.whole(torch.as_tensor(part.images)), dim=1).flatten(1).numpy()
        for part in (split.train, split.test)
    )
    return linear_probe(train, split.train.labels, test, split.test.labels)


@torch.no_grad()
def bound_on(arm: Arm, model: Contrastive, images: np.ndarray) -> Bound:
    """log(k + 1) - L from L to ab, on crops like those of training."""
    candidates, generator = min(CANDIDATES, len(images) // 2), Generator().manual_seed(0)
    batches = zip(*(v.float().split(candidates) for v in arm.views.stored(images)), strict=True)
    pairs = (model(arm.views.drawn(b, generator)) for b in batches if len(b[0]) == candidates)
    return estimate_bound(cosine_scores(z[0], z[1], arm.recipe.temperature) for z in pairs)


@torch.no_grad()
def colour_matches(
    arm: Arm, model: Contrastive, images: np.ndarray, queries: int, count: int
) -> np.ndarray:
    """For the L of each of the first images, the rows whose ab the critic scores highest."""
    z = [model(arm.views.whole(batch)) for batch in torch.as_tensor(images).split(128)]
    light, colour = (torch.cat(parts) for parts in zip(*z, strict=True))
    return cosine_scores(light[:queries], colour, 1).topk(count).indices.numpy()


def probes(run: Run[Settings], models: dict[str, nn.Module]) -> Measurements:
    arm, split = arm_for(run.settings), draw(run)
    return run.each(
        photographs.probe, {name: (arm, m, split, run.device) for name, m in models.items()}
    )


def bounds(run: Run[Settings], model: Contrastive) -> Measurements:
    """The bound's formula on test images, and on as many training images."""
    arm, split = arm_for(run.settings), draw(run)
    bound = run.once(bound_on, arm, model, split.test.images)
    seen = run.once(bound_on, arm, model, split.train.images[: len(split.test.images)])
    return {
        "bound": bound.nats,
        "bound_error": bound.standard_error,
        "ceiling": bound.ceiling,
        "training_score": seen.nats,
    }


def measure(run: Run[Settings], seed: int) -> Measurements:
    fits = train_rivals(run, seed)
    models = {
        "probe": fits["contrastive"].network,
        "predictive_probe": fits["predictive"].network,
        "untrained_probe": run.once(
            Arm.untrained, arm_for(run.settings), draw(run).train.images, seed
        ),
    }
    measured = probes(run, models) | bounds(run, models["probe"])
    return measured | {"probe_gain": measured["probe"] - measured["untrained_probe"]}


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    split, arm = draw(run), arms(run.settings)["supervised"]
    train, snapshots = split.train, train_rivals(run, seed)["contrastive"].snapshots
    supervised = run.once(fit_arm, train.images, arm, "supervised", train.labels, run.trial(seed))
    models = {f"step{step}_probe": model for step, model in snapshots.items()}
    measured = probes(run, models | {"supervised_probe": supervised.network})
    for step, model in snapshots.items():
        measured |= {f"step{step}_{name}": value for name, value in bounds(run, model).items()}
    return measured | {"pixel_probe": run.once(probe_pixels, split, arm)}


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    continuous = ending_in(measured, "bound", "ceiling", "training_score")
    return continuous | photographs.signed_scores(run)
