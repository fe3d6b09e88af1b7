"""Contrast against prediction on rooms, judged on other photographs: the paper's Table 5."""

from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import nn

from replicate.datasets.nyu import CLASSES
from replicate.datasets.photographs import Split, split_images
from replicate.devices import Device
from replicate.methods.cmc import Branches
from replicate.methods.rivals import OneWayPredictive
from replicate.models.encoders import Encoder, pooled
from replicate.probes import linear_probe
from replicate.runs.parts import FIRST_FRESH_SEED, Part
from replicate.runs.run import Measurements, Run
from replicate.setups.fields import Side
from replicate.setups.fixed_scores import fixed_probe, summary
from replicate.setups.photographs import PhotographDataset
from replicate.setups.rooms import (
    GPU,
    QUICK,
    RoomArm,
    RoomSettings,
    draw_rooms,
    room_arm,
    with_labels,
)
from replicate.training.loop import Trial
from replicate.views import lab_views

PARTNERS = ("depth", "normals", "labels")


@dataclass(frozen=True)
class Settings(RoomSettings):
    """Here ``room_rate`` and ``room_jitter`` are those of contrast."""

    seeds: PositiveInt = 8
    room_temperature: PositiveFloat = 0.1
    dataset: PhotographDataset = "stl10"  # probed, and never trained on
    stored_size: Side = 48
    predictive_rate: PositiveFloat = 7e-3
    regression: Literal["l1", "l2"] = "l2"  # of depth and normals


def scenes(run: Run[Settings]) -> np.ndarray:
    """Return all the scenes with their labels. The test is on other pictures, so none is held."""
    return np.concatenate([with_labels(rooms) for rooms in draw_rooms(run)])


def photographs(run: Run[Settings]) -> Split:
    settings = run.settings
    dataset = run.data[settings.dataset]
    return run.once(split_images, dataset, settings.stored_size, settings.held_out, 0)


def arms(settings: Settings) -> dict[str, tuple[RoomArm, str | None]]:
    """Return each arm with its kind of regression, which is None unless it predicts."""
    contrast = room_arm(settings)
    # A prediction needs its target at the very same pixels.
    prediction = room_arm(replace(settings, room_rate=settings.predictive_rate, room_jitter=0))
    by_name: dict[str, tuple[RoomArm, str | None]] = {}
    for partner in PARTNERS:
        views = ("L", partner)
        regression = "classes" if partner == "labels" else settings.regression
        by_name[f"contrast_{partner}"] = (replace(contrast, views=views), None)
        by_name[f"prediction_{partner}"] = (replace(prediction, views=views), regression)
    by_name["untrained"] = (replace(contrast, views=("L",), objective="untrained"), None)
    return by_name


def predictor(arm: RoomArm, regression: str) -> nn.Module:
    encoder, _ = arm.encoders()
    _, (channels, _) = arm.channels_and_widths()
    outputs = len(CLASSES) - 1 if regression == "classes" else channels
    return OneWayPredictive(encoder, outputs, regression)


def lightness_encoder(
    samples: np.ndarray, arm: RoomArm, regression: str | None, trial: Trial
) -> Encoder:
    """Train the arm on the scenes, and return its encoder of L."""
    if arm.objective == "untrained":
        model = arm.untrained(samples, trial.seed, trial.device)
    elif regression is None:
        model = arm.fit(samples, trial).network
    else:
        model = arm.fit(samples, trial, partial(predictor, arm, regression)).network
    return model.encoders[0]


@torch.no_grad()
def lightness_features(encoder: Encoder, images: np.ndarray, device: Device) -> np.ndarray:
    """Return the features of the photographs' L, read as in chapter 6."""
    model = Branches([pooled(encoder)]).to(device).eval()
    features = []
    for batch in torch.as_tensor(images).split(128):
        light, _ = lab_views(batch.to(device))
        features += model.mirrored_features([light])
    return torch.cat(features).numpy(force=True)


def train_and_probe(
    samples: np.ndarray, split: Split, arm: RoomArm, regression: str | None, trial: Trial
) -> float:
    encoder = lightness_encoder(samples, arm, regression, trial)
    train = lightness_features(encoder, split.train.images, trial.device)
    test = lightness_features(encoder, split.test.images, trial.device)
    return linear_probe(train, split.train.labels, test, split.test.labels, device=trial.device)


def measure(run: Run[Settings], seed: int) -> Measurements:
    data = (scenes(run), photographs(run))
    calls = {}
    for name, (arm, regression) in arms(run.settings).items():
        calls[f"{name}_probe"] = (*data, arm, regression, run.trial(seed))
    measured = run.each(train_and_probe, calls)
    for method in ("contrast", "prediction"):
        probes = [measured[f"{method}_{partner}_probe"] for partner in PARTNERS]
        measured[f"{method}_probe"] = fmean(probes)
    return measured


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    arm, _ = arms(run.settings)["untrained"]
    encoder = lightness_encoder(scenes(run), arm, None, run.trial(0))
    features = lightness_features(encoder, photographs(run).test.images, "cpu")
    return {"fixed_probe": fixed_probe(), "features": summary(features)}


PART = Part(
    settings={
        "quick": Settings(**QUICK, stored_size=24),
        "cpu": Settings(),
        "gpu": Settings(**GPU, stored_size=96),
    },
    measure=measure,
    first_seed=FIRST_FRESH_SEED,
    miniature={"width": 4, "room_batch": 8},
    thinning={"nyu": 8, "stl10": 13},
    signed_scores=signed_scores,
)
