"""Frames and optical flow, judged by naming actions: the paper's Table 2."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from replicate.datasets import Dataset
from replicate.datasets.ucf101 import FOLDS, GROUPS, Clips, Filming, split_clips
from replicate.methods.cmc import Recipe
from replicate.runs.parts import FIRST_FRESH_SEED, Part
from replicate.runs.run import Measurements, Run
from replicate.runs.settings import TrainingSettings, named
from replicate.runs.validators import Data, between, checked_by, require_range
from replicate.setups.clips import (
    ClipArm,
    ClipDataset,
    interval_over_groups,
    train_and_name_actions,
)
from replicate.setups.fields import Area, Distortion, Side
from replicate.setups.fixed_scores import fixed_probe
from replicate.views.video import GAP, ClipViews

ARMS = {
    "all_three": ("frame", "later", "flow"),
    "frame_and_flow": ("frame", "flow"),
    "two_frames": ("frame", "later"),
    "untrained": ("frame",),
}
FEWEST_CLIPS = 10


def _check_clip_length(name: str, settings: "Settings", data: Data) -> None:
    if "frames" in data[name].arrays and data[name]["frames"].shape[1] <= GAP:
        raise ValueError(f"its clips must have more than {GAP} frames")


def _require_unchanged(name: str, settings: "Settings") -> None:
    """Refuse a value of a setting for filming that is no profile's own, since it has no effect."""
    if getattr(settings, name) not in [getattr(usual, name) for usual in SETTINGS.values()]:
        raise ValueError(f"it is for filming digits, and {settings.clip_dataset} has real clips")


def _require_digits(name: str, settings: "Settings", data: Data, test: bool) -> None:
    dataset = data[settings.clip_dataset]
    if "frames" in dataset.arrays:
        _require_unchanged(name, settings)
    else:
        digits = int(np.sum(dataset["test"] == test))
        reason = f"there are {digits} such digits to film"
        require_range(getattr(settings, name), FEWEST_CLIPS, digits, reason)


def _check_training_clips(clips: int, settings: "Settings", data: Data) -> None:
    _require_digits("training_clips", settings, data, test=False)


def _check_test_clips(clips: int, settings: "Settings", data: Data) -> None:
    _require_digits("test_clips", settings, data, test=True)


def _check_scenery(scenery: float, settings: "Settings", data: Data) -> None:
    if "frames" in data[settings.clip_dataset].arrays:
        _require_unchanged("scenery", settings)


def _check_folds(folds: int, settings: "Settings", data: Data) -> None:
    columns = data[settings.clip_dataset].arrays
    if folds == 1:
        return
    if "frames" not in columns or set(columns["groups"]) != set(range(1, GROUPS + 1)):
        raise ValueError(f"it must be 1, since the clips do not have UCF-101's {GROUPS} groups")
    if settings.held_out == "validation":
        raise ValueError("it must be 1 for validation, or one fold would see another's test clips")


def _check_clip_batch(batch: int, settings: "Settings", data: Data) -> None:
    dataset = data[settings.clip_dataset]
    if "frames" in dataset.arrays or settings.held_out == "validation":
        counts = []
        for fold in range(settings.folds):
            # One pixel each, since they are only counted.
            train, _ = split_clips(dataset, 1, settings.held_out, settings.filming(dataset), fold)
            counts.append(len(train.labels))
        count = min(counts)
    else:
        count = settings.training_clips
    require_range(batch, 2, count, f"there are {count} clips to train on")


TrainingClips = Annotated[int, Field(ge=FEWEST_CLIPS), checked_by(_check_training_clips)]
TestClips = Annotated[int, Field(ge=FEWEST_CLIPS), checked_by(_check_test_clips)]


@dataclass(frozen=True)
class Settings(TrainingSettings):
    seeds: PositiveInt = 20
    optimiser: str = "muon"
    clip_dataset: Annotated[ClipDataset, checked_by(_check_clip_length)] = "ucf101"
    folds: Annotated[int, between(1, FOLDS), checked_by(_check_folds)] = FOLDS  # seeds take turns
    encoder: str = "lean"
    width: PositiveInt = 16
    training_clips: TrainingClips = 5000  # this and the next two: for moving digits alone
    test_clips: TestClips = 5000
    scenery: Annotated[float, between(0, 1), checked_by(_check_scenery)] = 0.5
    clip_side: Side = 40
    clip_crop: Side = 32
    clip_area: Area = 0.4  # the smallest share of a frame that a crop shows
    clip_distortion: Distortion = 0.5
    clip_steps: PositiveInt = 400
    clip_batch: Annotated[int, checked_by(_check_clip_batch)] = 64
    clip_rate: PositiveFloat = 3e-3
    clip_temperature: PositiveFloat = 0.2

    def filming(self, dataset: Dataset) -> Filming | None:
        """Return how to film the data set's digits, or None if it has clips already."""
        if "frames" in dataset.arrays:
            return None
        return Filming(self.training_clips, self.test_clips, self.scenery)


SETTINGS = {
    "quick": Settings(
        seeds=1,
        folds=1,
        width=4,
        training_clips=400,
        test_clips=200,
        clip_side=24,
        clip_crop=16,
        clip_steps=20,
        clip_batch=32,
    ),
    "cpu": Settings(),
    "gpu": Settings(width=48, clip_side=60, clip_crop=48, clip_steps=600, clip_batch=128),
}


def clips(run: Run[Settings], seed: int = 0) -> tuple[Clips, Clips]:
    """Return the training and held-out clips of this seed's fold."""
    settings = run.settings
    dataset = run.data[settings.clip_dataset]
    filming = settings.filming(dataset)
    fold = seed % settings.folds
    return run.once(split_clips, dataset, settings.clip_side, settings.held_out, filming, fold)


def clip_arm(settings: Settings, views: tuple[str, ...]) -> ClipArm:
    """Return the arm with these views of a clip, on the core graph."""
    schedule = settings.schedule(settings.clip_steps, settings.clip_rate)
    return ClipArm(
        encoder=named("encoder", settings.encoder),
        recipe=Recipe(schedule, settings.clip_batch, settings.clip_temperature, "core"),
        views=ClipViews(views, settings.clip_crop, settings.clip_area, settings.clip_distortion),
        width=settings.width,
    )


def name_actions(run: Run[Settings], seed: int) -> dict[str, np.ndarray]:
    """Return, for each arm, whether the probe is right about each of this seed's test clips."""
    split = clips(run, seed)
    calls = {}
    for name, views in ARMS.items():
        calls[name] = (split, clip_arm(run.settings, views), run.trial(seed))
    return run.each(train_and_name_actions, calls)


def measure(run: Run[Settings], seed: int) -> Measurements:
    hits = name_actions(run, seed)
    return {f"{arm}_action_probe": float(hits[arm].mean()) for arm in ARMS}


def measure_once(run: Run[Settings], first_seed: int) -> Measurements:
    """Return the interval of the flow's gain, drawing whole groups of clips from all folds."""
    gains = []
    labels = []
    groups = []
    for seed in range(first_seed, first_seed + run.settings.seeds):
        hits = name_actions(run, seed)
        _, test = clips(run, seed)
        gains.append(hits["all_three"].astype(float) - hits["two_frames"])
        labels.append(test.labels)
        groups.append(test.groups)
    low, high = interval_over_groups(*map(np.concatenate, (gains, labels, groups)))
    return {"flow_gain_low": low, "flow_gain_high": high}


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    return {"fixed_probe": fixed_probe()}


PART = Part(
    SETTINGS,
    measure,
    measure_once,
    first_seed=FIRST_FRESH_SEED,
    miniature={"folds": 1, "width": 4, "clip_batch": 16, "training_clips": 100, "test_clips": 20},
    signed_scores=signed_scores,
)
