"""Chapter 8: more than two views, of synthetic factors, of rooms and of moving digits."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import get_args

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from replicate.datasets import Dataset, load_mnist, load_nyu, mnist_stand_in, nyu_stand_in
from replicate.experiments.clips import Clips, draw_clips, train_and_name_digits
from replicate.experiments.clips import Recipe as ClipRecipe
from replicate.experiments.factors import SUBSETS, decodability, pair_counts
from replicate.experiments.factors import Recipe as FactorRecipe
from replicate.experiments.rooms import VIEWS, PatchLoss, Rooms, split_rooms, train_and_segment
from replicate.experiments.rooms import Recipe as RoomRecipe
from replicate.experiments.run import HeldOut, Measurements, Run
from replicate.metrics import rank_correlation
from replicate.runs.fixed import fixed_arrays, fixed_probe
from replicate.segmentation import Segmentation, segmentation_scores
from replicate.training import Schedule

GRAPHS = ("core", "full")
CLIP_ARMS = {
    "all_three": ("frame", "later", "flow"),
    "two_frames": ("frame", "later"),
    "still": ("frame",),
}
FACTOR_NAMES = ["".join(str(view + 1) for view in seen) for seen in SUBSETS]


@dataclass(frozen=True)
class Settings:
    seeds: PositiveInt = 4
    held_out: HeldOut = "test"
    factor_steps: PositiveInt = 500
    factor_dimensions: PositiveInt = 7
    narrower_dimensions: PositiveInt = 4
    factor_noise: PositiveFloat = 0.5
    factor_temperature: PositiveFloat = 0.2
    width: PositiveInt = 16  # of the encoders of rooms and of clips
    room_height: PositiveInt = 72
    room_crop: PositiveInt = 48
    room_jitter: NonNegativeInt = 8
    room_steps: PositiveInt = 400
    room_batch: PositiveInt = 32
    room_rate: PositiveFloat = 3e-3
    room_temperature: PositiveFloat = 0.2
    patch_loss: PatchLoss = "same_place"
    probe_steps: PositiveInt = 400
    training_clips: PositiveInt = 5000
    test_clips: PositiveInt = 5000
    scenery: NonNegativeFloat = 0.5
    clip_steps: PositiveInt = 300
    clip_batch: PositiveInt = 64
    clip_rate: PositiveFloat = 3e-3
    clip_temperature: PositiveFloat = 0.5


SETTINGS = {
    "quick": Settings(
        seeds=1,
        factor_steps=100,
        width=4,
        room_height=48,
        room_crop=32,
        room_jitter=4,
        room_steps=10,
        room_batch=8,
        probe_steps=25,
        training_clips=400,
        test_clips=200,
        clip_steps=20,
        clip_batch=32,
    ),
    "cpu": Settings(),
    "gpu": Settings(
        factor_steps=5000,
        width=64,
        room_height=240,
        room_crop=128,
        room_jitter=16,
        room_steps=20_000,
        room_batch=128,
        room_rate=1e-3,
        probe_steps=5000,
        training_clips=50_000,
        test_clips=10_000,
        clip_steps=20_000,
        clip_batch=256,
        clip_rate=1e-3,
    ),
}
MINIATURE = {"width": 4, "room_batch": 8, "clip_batch": 16, "training_clips": 100, "test_clips": 20}
THINNING = {"nyu": 8}


def load(profile: str) -> list[Dataset]:
    if profile == "quick":
        return [nyu_stand_in(), mnist_stand_in()]
    return [load_nyu(full_size=profile == "gpu"), load_mnist()]


def decode_factors(run: Run[Settings], seed: int, dimensions: int) -> dict[str, np.ndarray]:
    s = run.settings
    schedule = Schedule(s.factor_steps, 1e-2)
    recipe = FactorRecipe(schedule, 128, dimensions, s.factor_noise, s.factor_temperature)
    seed += 1000 * (s.held_out == "validation")  # other networks and samples than the judged ones
    arms = (*GRAPHS, "untrained")
    return run.each(decodability, {arm: (arm, recipe, seed, run.device) for arm in arms})


def rooms(run: Run[Settings]) -> tuple[Rooms, Rooms]:
    return run.once(split_rooms, run.data["nyu"], run.settings.room_height, run.settings.held_out)


def room_recipe(s: Settings) -> RoomRecipe:
    """Four views on the core graph."""
    schedule = Schedule(s.room_steps, s.room_rate)
    shape = (s.room_batch, s.room_crop, s.room_jitter, s.width, s.room_temperature)
    return RoomRecipe(tuple(VIEWS), s.patch_loss, "core", schedule, *shape)


def main_room_arms(s: Settings) -> dict[str, RoomRecipe]:
    """The arms that every seed trains."""
    core = room_recipe(s)
    return {
        "full": replace(core, graph="full"),
        "core": core,
        "one_view": replace(core, views=("L", "L")),
        "two_views": replace(core, views=core.views[:2]),
        "untrained": replace(core, objective="untrained"),
    }


def other_room_arms(s: Settings) -> dict[str, RoomRecipe]:
    """The arms that decide no claim."""
    core = room_recipe(s)
    losses = [loss for loss in get_args(PatchLoss) if loss != s.patch_loss]
    return {loss: replace(core, objective=loss) for loss in losses} | {
        "three_views": replace(core, views=core.views[:3]),
        "supervised": replace(core, views=("L",), objective="supervised"),
    }


def segment_rooms(
    run: Run[Settings], seed: int, arms: dict[str, RoomRecipe]
) -> dict[str, dict[str, Segmentation]]:
    """For each arm, the probe from L. The two graphs, and no training, get all four views'."""
    split, rest = rooms(run), (run.settings.probe_steps, seed, run.device)
    calls = {
        name: (split, recipe, len(VIEWS) if name in (*GRAPHS, "untrained") else 1, *rest)
        for name, recipe in arms.items()
    }
    return run.each(train_and_segment, calls)


def clips(run: Run[Settings], seed: int, scenery: float) -> tuple[Clips, Clips]:
    s = run.settings
    counts = (s.training_clips, s.test_clips)
    return run.once(draw_clips, run.data["mnist"], counts, scenery, s.held_out, seed)


def name_digits(
    run: Run[Settings], seed: int, scenery: float, arms: dict[str, tuple[str, ...]]
) -> Measurements:
    s, split = run.settings, clips(run, seed, scenery)
    shared = (Schedule(s.clip_steps, s.clip_rate), s.clip_batch, s.width, s.clip_temperature)
    calls = {name: (split, ClipRecipe(v, *shared), seed, run.device) for name, v in arms.items()}
    return run.each(train_and_name_digits, calls)


def _room_scores(results: dict[str, dict[str, Segmentation]]) -> Measurements:
    measured: Measurements = {}
    for arm, by_view in results.items():
        measured |= {f"{arm}_{view}_miou": probe.mean_iou for view, probe in by_view.items()}
        measured[f"{arm}_L_accuracy"] = by_view["L"].pixel_accuracy
        if others := [probe.mean_iou for view, probe in by_view.items() if view != "L"]:
            measured[f"{arm}_others_miou"] = fmean(others)
    return measured


def measure(run: Run[Settings], seed: int) -> Measurements:
    measured = _room_scores(segment_rooms(run, seed, main_room_arms(run.settings)))
    r2 = decode_factors(run, seed, run.settings.factor_dimensions)
    for graph in GRAPHS:
        counts = pair_counts(graph)
        measured[f"{graph}_correlation"] = rank_correlation(counts, r2[graph])
        measured[f"untrained_{graph}_correlation"] = rank_correlation(counts, r2["untrained"])
    for arm, values in r2.items():
        measured |= {f"{arm}_r2_{n}": float(v) for n, v in zip(FACTOR_NAMES, values, strict=True)}
    digits = name_digits(run, seed, run.settings.scenery, CLIP_ARMS)
    return measured | {f"{arm}_probe": accuracy for arm, accuracy in digits.items()}


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    measured = _room_scores(segment_rooms(run, seed, other_room_arms(run.settings)))
    r2 = decode_factors(run, seed, run.settings.narrower_dimensions)
    for graph in GRAPHS:
        measured[f"narrower_{graph}_correlation"] = rank_correlation(pair_counts(graph), r2[graph])
    flow_only: dict[str, tuple[str, ...]] = {"frame_and_flow": ("frame", "flow")}
    digits = name_digits(run, seed, run.settings.scenery, flow_only)
    on_black = name_digits(run, seed, 0.0, CLIP_ARMS | flow_only)
    digits |= {f"black_{arm}": accuracy for arm, accuracy in on_black.items()}
    return measured | {f"{arm}_probe": accuracy for arm, accuracy in digits.items()}


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    predicted, true = (abs(3 * noise).astype(int) for noise in fixed_arrays((500,), (500,)))
    mean_iou, accuracy = segmentation_scores(predicted, true)
    return {name: value for name, value in measured.items() if "_r2_" in name} | {
        "fixed_miou": mean_iou,
        "fixed_accuracy": accuracy,
        "fixed_probe": fixed_probe(),
        "fixed_correlation": rank_correlation(*fixed_arrays((9,), (9,))),
    }
