"""Chapter 6: CMC on the lightness and colour of STL-10, beside four baselines.

Its part "labels" varies the number of labels.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn

from replicate.datasets.photographs import Split
from replicate.devices import Device
from replicate.experiments.stl10 import labels, recipe
from replicate.information import Bound, bound_in_batches, cosine_critic
from replicate.methods.cmc import Contrastive
from replicate.methods.rivals import Predictive, Supervised
from replicate.probes import linear_probe
from replicate.runs.run import Measurements, Run
from replicate.runs.validators import Data, checked_by, require_range
from replicate.setups import photographs
from replicate.setups.fixed_scores import ending_in
from replicate.setups.photographs import GPU, PhotographArm, arm_for, crop_embeddings, draw
from replicate.training.loop import Fit, Trial
from replicate.views import lab_views, resized

CANDIDATES = 256


def _check_batch(batch: int, settings: "Settings", data: Data) -> None:
    count = photographs.labelled_count(settings, data)
    require_range(batch, 2, count, f"the supervised arm has {count} images to train on")


@dataclass(frozen=True)
class Settings(recipe.RecipeSettings):
    batch: Annotated[int, checked_by(_check_batch)] = 128
    short_steps: PositiveInt = 600  # of both sides of each comparison, and of the reader's own loop
    negatives: NonNegativeInt = 0  # from a memory bank; 0 takes the rest of the batch
    one_crop_rate: PositiveFloat = 4e-3
    predictive_rate: PositiveFloat = 8e-3
    supervised_rate: PositiveFloat = 6e-3
    regression: Literal["l1", "l2"] = "l2"


SETTINGS = {
    "quick": Settings(
        seeds=1,
        stored_size=24,
        size=16,
        width=8,
        steps=200,
        short_steps=150,
        batch=64,
        peak_rate=0.015,
    ),
    "cpu": Settings(),
    "gpu": Settings(**GPU, width=48, steps=4000, short_steps=700),
}
MINIATURE = recipe.MINIATURE
THINNING = recipe.THINNING
PARTS = {"labels": labels.PART}
# The slowest comes first. The supervised arm is trained for the first seed alone.
ARMS_OF_EVERY_SEED = ("contrastive", "predictive", "one_crop", "separate_crops")


def arms(settings: Settings) -> dict[str, PhotographArm]:
    """Return the long training, and the short ones that are compared with each other.

    The long training crops each view by itself. Prediction needs both views of one crop.
    """

    def short(rate: float, one_crop: bool = True) -> PhotographArm:
        shorter = replace(settings, steps=settings.short_steps, peak_rate=rate)
        arm = arm_for(shorter, settings.negatives)
        return replace(arm, views=replace(arm.views, one_crop=one_crop))

    return {
        "contrastive": arm_for(settings, settings.negatives),
        "separate_crops": short(settings.peak_rate, one_crop=False),
        "one_crop": short(settings.one_crop_rate),
        "predictive": short(settings.predictive_rate),
        "supervised": short(settings.supervised_rate),
    }


def snapshot_steps(arm: PhotographArm) -> set[int]:
    """Return the steps at which a 32nd, an eighth and a half of the training are over."""
    return {max(1, arm.recipe.schedule.steps // part) for part in (32, 8, 2)}


def fit_arm(
    images: np.ndarray, arm: PhotographArm, objective: str, target: Any, trial: Trial
) -> Fit:
    """Train the arm with the "contrastive", "predictive" or "supervised" objective.

    ``target`` is the kind of regression for prediction, and the labels for supervision.
    """
    builders = {
        "contrastive": lambda: arm.cmc(len(images)),
        "predictive": lambda: Predictive(arm.encoders(), arm.views.channels, target),
        "supervised": lambda: Supervised(arm.encoders(), target),
    }
    return arm.fit(images, trial, builders[objective], snapshot_steps=snapshot_steps(arm))


def trainings(run: Run[Settings]) -> dict[tuple[str, int], Fit]:
    """Train every arm and seed at once, which keeps all cores busy."""
    settings = run.settings
    split = draw(run)
    by_name = arms(settings)
    calls: dict[tuple[str, int], tuple[Any, ...]] = {}
    for name in ARMS_OF_EVERY_SEED:
        objective = "predictive" if name == "predictive" else "contrastive"
        target = settings.regression if name == "predictive" else None
        for seed in range(settings.seeds):
            trial = run.trial(seed)
            calls[name, seed] = (split.pretraining, by_name[name], objective, target, trial)
    train = split.train
    supervised = by_name["supervised"]
    calls["supervised", 0] = (train.images, supervised, "supervised", train.labels, run.trial(0))
    return run.each(fit_arm, calls)


def trained_cmc(run: Run[Settings]) -> tuple[nn.Module, list[float]]:
    """Return the model that comes with the book, and its losses."""
    fit = trainings(run)["contrastive", 0]
    return fit.network, fit.losses.tolist()


def lab_pixels(images: np.ndarray, size: int) -> np.ndarray:
    """Return each image's L and ab at this size, as one row."""
    views = lab_views(resized(torch.as_tensor(images), size))
    return torch.cat(views, dim=1).flatten(1).numpy()


def probe_pixels(split: Split, size: int) -> float:
    train = lab_pixels(split.train.images, size)
    test = lab_pixels(split.test.images, size)
    return linear_probe(train, split.train.labels, test, split.test.labels)


def bound_on(
    arm: PhotographArm, model: Contrastive, images: np.ndarray, device: Device = "cpu"
) -> Bound:
    """Return log(k + 1) - L from L to ab, on crops like those of training."""
    light, colour = crop_embeddings(arm, model, images, device)
    candidates = min(CANDIDATES, len(images) // 2)
    return bound_in_batches(cosine_critic(arm.recipe.temperature), light, colour, candidates)


def probes(run: Run[Settings], models: dict[str, nn.Module]) -> Measurements:
    """Return each model's probe, under the model's name."""
    arm = arm_for(run.settings)
    split = draw(run)
    calls = {name: (arm, model, split, run.device) for name, model in models.items()}
    return run.each(photographs.probe, calls)


def bounds(run: Run[Settings], model: Contrastive) -> Measurements:
    """Return the bound on test images, and the same formula on as many training images."""
    arm = arm_for(run.settings)
    split = draw(run)
    training_images = split.train.images[: len(split.test.images)]
    bound = run.once(bound_on, arm, model, split.test.images, run.device)
    on_training_images = run.once(bound_on, arm, model, training_images, run.device)
    return {
        "bound": bound.nats,
        "bound_error": bound.standard_error,
        "ceiling": bound.ceiling,
        "training_score": on_training_images.nats,
    }


def measure(run: Run[Settings], seed: int) -> Measurements:
    fits = trainings(run)
    arm = arm_for(run.settings)
    untrained = run.once(PhotographArm.untrained, arm, draw(run).train.images, seed, run.device)
    models = {
        "predictive_probe": fits["predictive", seed].network,
        "one_crop_probe": fits["one_crop", seed].network,
        "separate_crops_probe": fits["separate_crops", seed].network,
        "probe": fits["contrastive", seed].network,
        "untrained_probe": untrained,
    }
    measured = probes(run, models) | bounds(run, models["probe"])
    measured["probe_gain"] = measured["probe"] - measured["untrained_probe"]
    return measured


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    fits = trainings(run)
    snapshots = fits["contrastive", seed].snapshots
    models = {f"step{step}_probe": model for step, model in snapshots.items()}
    models["supervised_probe"] = fits["supervised", seed].network
    measured = probes(run, models)
    for step, model in snapshots.items():
        measured |= {f"step{step}_{name}": value for name, value in bounds(run, model).items()}
    measured["pixel_probe"] = run.once(probe_pixels, draw(run), run.settings.size)
    return measured


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    continuous = ending_in(measured, "bound", "ceiling", "training_score")
    return continuous | photographs.signed_scores(run)
