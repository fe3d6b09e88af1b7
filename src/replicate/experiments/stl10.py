"""Chapter 6: CMC on the lightness and colour of STL-10, beside four baselines."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn

from replicate.datasets.photographs import Split
from replicate.devices import Device
from replicate.information import Bound, bound_in_batches, cosine_critic
from replicate.methods.cmc import Contrastive
from replicate.methods.rivals import Predictive, Supervised
from replicate.probes import linear_probe
from replicate.runs.parts import FIRST_FRESH_SEED, Part
from replicate.runs.run import Measurements, Run
from replicate.runs.validators import Data, checked_by, require_range
from replicate.setups import photographs
from replicate.setups.few_labels import labelled_rows, probes_by_count, train_on_few
from replicate.setups.fields import Side
from replicate.setups.fixed_scores import ending_in, summary
from replicate.setups.photographs import GPU, QUICK, PhotographArm, arm_for, crop_embeddings, draw
from replicate.training.loop import Fit, Trial
from replicate.views import lab_views, resized

CANDIDATES = 256
FEW_LABELS = 10  # of each class
COUNTS = (1, 3, FEW_LABELS, 30, 100, 500)


def _check_batch(batch: int, settings: "Settings", data: Data) -> None:
    count = photographs.labelled_count(settings, data)
    require_range(batch, 2, count, f"the supervised arm has {count} images to train on")


def _check_label_counts(counts: tuple[int, ...], settings: "LabelSettings", data: Data) -> None:
    classes = data[settings.dataset]["labels"].max() + 1
    most = photographs.labelled_count(settings, data) // classes
    if FEW_LABELS not in counts or max(counts) > most:
        raise ValueError(f"it must include {FEW_LABELS}, and a class has only about {most} labels")


@dataclass(frozen=True)
class RecipeSettings(photographs.PhotographSettings):
    stored_size: Side = 64
    width: PositiveInt = 24
    steps: PositiveInt = 3200
    peak_rate: PositiveFloat = 3.5e-3


@dataclass(frozen=True)
class LabelSettings(RecipeSettings):
    """The labels are counted for each class."""

    steps: PositiveInt = 1600
    label_counts: Annotated[tuple[PositiveInt, ...], checked_by(_check_label_counts)] = COUNTS
    supervised_steps: PositiveInt = 300
    supervised_rate: PositiveFloat = 2e-3


@dataclass(frozen=True)
class Settings(RecipeSettings):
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
MINIATURE = {"batch": 16, "width": 8, "stored_size": 32}
THINNING = {"stl10": 13}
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


def probe_with_few(
    split: Split, arm: PhotographArm, trained: bool, counts: tuple[int, ...], trial: Trial
) -> dict[int, float]:
    """Train CMC without labels, or leave it untrained, and probe it with each count of labels."""
    if trained:
        model = arm.fit(split.pretraining, trial).network
    else:
        model = arm.untrained(split.train.images, trial.seed, trial.device)
    return probes_by_count(arm, model, split, counts, trial.seed, trial.device)


def supervised_arm(settings: LabelSettings) -> PhotographArm:
    tuned = replace(settings, steps=settings.supervised_steps, peak_rate=settings.supervised_rate)
    arm = arm_for(tuned)
    return replace(arm, views=replace(arm.views, one_crop=True))


def measure_labels(run: Run[LabelSettings], seed: int) -> Measurements:
    """Return this seed's probes. All the seeds train at once, which keeps all cores busy."""
    settings = run.settings
    split = draw(run)
    frozen = {}
    supervised = {}
    for each_seed in sorted({seed, *run.seeds}):
        trial = run.trial(each_seed)
        for name, trained in {"cmc": True, "untrained": False}.items():
            frozen[name, each_seed] = (
                split,
                arm_for(settings),
                trained,
                settings.label_counts,
                trial,
            )
        supervised[each_seed] = (split, supervised_arm(settings), FEW_LABELS, trial)
    by_arm = run.each(probe_with_few, frozen)
    measured = {f"supervised{FEW_LABELS}_probe": run.each(train_on_few, supervised)[seed]}
    for name in ("cmc", "untrained"):
        for count, accuracy in by_arm[name, seed].items():
            measured[f"{name}{count}_probe"] = accuracy
    return measured


def measure_labels_once(run: Run[LabelSettings], seed: int) -> Measurements:
    """Return the supervised probes with the other counts of labels."""
    arm = supervised_arm(run.settings)
    calls = {}
    for count in run.settings.label_counts:
        if count != FEW_LABELS:
            calls[f"supervised{count}_probe"] = (draw(run), arm, count, run.trial(seed))
    return run.each(train_on_few, calls)


def signed_label_scores(run: Run[LabelSettings], measured: Measurements) -> Measurements:
    rows = labelled_rows(draw(run).train.labels, 2, seed=0)
    return photographs.signed_scores(run) | {"labelled_rows": summary(rows)}


PARTS = {
    "labels": Part(
        settings={
            "quick": LabelSettings(
                **QUICK, stored_size=24, label_counts=(3, FEW_LABELS), supervised_steps=20
            ),
            "cpu": LabelSettings(),
            "gpu": LabelSettings(**GPU, width=48, steps=4000),
        },
        measure=measure_labels,
        measure_once=measure_labels_once,
        first_seed=FIRST_FRESH_SEED,
        miniature=MINIATURE | {"label_counts": (3, FEW_LABELS)},
        thinning=THINNING,
        signed_scores=signed_label_scores,
    )
}
