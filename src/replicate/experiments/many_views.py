"""Chapter 8: more than two views, of synthetic factors, of rooms and of moving digits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any, Literal, get_args

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from torch import Generator, Tensor

from replicate.datasets import clips as films
from replicate.datasets.factors import SEEN_BY, SUBSETS, draw_views, pair_counts
from replicate.datasets.nyu import CLASSES
from replicate.datasets.rooms import VIEWS, Rooms, split_rooms
from replicate.losses.infonce import unit_length
from replicate.losses.patches import patch_loss
from replicate.methods.cmc import Contrastive, Recipe, fit_views
from replicate.methods.rivals import Segmenter, untrained
from replicate.metrics import rank_correlation
from replicate.metrics.segmentation import Segmentation, segmentation_probe, segmentation_scores
from replicate.models.encoders import Encoder, PatchHead, mlp, pooled
from replicate.probes import linear_probe
from replicate.runs.fixed import fixed_arrays, fixed_probe
from replicate.runs.run import Measurements, Run
from replicate.runs.settings import TrainingSettings, named
from replicate.training import embed
from replicate.training.batches import random_batches
from replicate.training.loop import Trial
from replicate.views.patches import nearby_patches

PatchLoss = Literal["same_place", "global_local", "whole_image"]
SCORED = 4000  # samples that fit the read-out of the factors, and as many that test it
GRAPHS = ("core", "full")
CLIP_ARMS = {
    "all_three": ("frame", "later", "flow"),
    "two_frames": ("frame", "later"),
    "still": ("frame",),
}
FACTOR_NAMES = ["".join(str(view + 1) for view in seen) for seen in SUBSETS]


@dataclass(frozen=True)
class Settings(TrainingSettings):
    seeds: PositiveInt = 4
    room_dataset: str = "nyu"
    clip_dataset: str = "mnist"
    encoder: str = "four_layers"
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


def encoder_for(s: Settings) -> Callable[[int], Encoder]:
    return partial(named("encoder", s.encoder), width=s.width)


def decodability(
    recipe: Recipe, trained: bool, dimensions: int, noise: float, trial: Trial
) -> np.ndarray:
    """For each factor, the R2 of a linear read-out of all the embeddings. A view sees 8."""

    def build() -> Contrastive:
        encoders = [mlp(len(seen), 64, dimensions) for seen in SEEN_BY]
        return Contrastive(encoders, [torch.nn.Identity() for _ in encoders], recipe)

    def batches(size: int, generator: Generator) -> tuple[list[Tensor], None]:
        return draw_views(size, noise, generator)[1], None

    torch.manual_seed(trial.seed)
    model = fit_views(build, batches, recipe, trial).network if trained else build()
    factors, views = draw_views(2 * SCORED, noise, Generator().manual_seed(trial.seed))
    z = torch.cat([unit_length(embeddings) for embeddings in model(views)], dim=1).numpy(force=True)
    guesses = LinearRegression().fit(z[:SCORED], factors[:SCORED].numpy()).predict(z[SCORED:])
    return r2_score(factors[SCORED:].numpy(), guesses, multioutput="raw_values")


def decode_factors(run: Run[Settings], seed: int, dimensions: int) -> dict[str, np.ndarray]:
    s = run.settings
    core = Recipe(s.schedule(s.factor_steps, 1e-2), 128, s.factor_temperature, "core")
    seed += 1000 * (s.held_out == "validation")  # other networks and samples than the judged ones
    rest = (dimensions, s.factor_noise, run.trial(seed))
    calls = {graph: (replace(core, graph=graph), True, *rest) for graph in GRAPHS}
    return run.each(decodability, calls | {"untrained": (core, False, *rest)})


@dataclass(frozen=True)
class RoomArm:
    views: tuple[str, ...]  # the first is the core
    objective: PatchLoss | Literal["untrained", "supervised"]
    recipe: Recipe
    encoder: Callable[[int], Encoder]
    crop: int
    jitter: int

    def encoders(self) -> list[Encoder]:
        return [self.encoder(VIEWS[name].stop - VIEWS[name].start) for name in self.views]

    def cmc(self) -> Contrastive:
        encoders = self.encoders()
        local, whole = ([mlp(e.width, e.width, 64) for e in encoders] for _ in range(2))
        recipe = replace(self.recipe, pair_loss=partial(patch_loss, self.objective))
        return Contrastive(encoders, map(PatchHead, local, whole), recipe)

    def parts(self, stacked: Tensor) -> list[Tensor]:
        return [stacked[:, VIEWS[name]] for name in self.views]

    def crops(self, views: list[Tensor], generator: Generator) -> list[Tensor]:
        return nearby_patches(views, self.crop, self.jitter, generator)


def fit_rooms(rooms: Rooms, arm: RoomArm, trial: Trial) -> Any:
    views, labels = torch.as_tensor(rooms.views), torch.as_tensor(rooms.labels)
    if arm.objective == "untrained":
        read = lambda model, stacked: model.features(arm.parts(stacked.float()))  # noqa: E731
        return untrained(arm.encoders, read, views, arm.recipe.batch, trial.seed)
    stored = arm.parts(views)
    build: Callable[[], Any] = arm.cmc
    if arm.objective == "supervised":
        stored = [torch.cat([*stored, labels[:, None].half()], dim=1)]
        build = lambda: Segmenter(arm.encoder(1), labels, len(CLASSES) - 1)  # noqa: E731
    batches = random_batches(stored, trial.device, arm.crops)
    return fit_views(build, batches, arm.recipe, trial).network


def train_and_segment(
    split: tuple[Rooms, Rooms], arm: RoomArm, probed: int, probe_steps: int, trial: Trial
) -> dict[str, Segmentation]:
    """Train, then segment the test scenes from each of the first ``probed`` views alone."""
    model, results = fit_rooms(split[0], arm, trial), {}
    for name, encoder in zip(arm.views[:probed], model.encoders, strict=False):
        train, test = (
            (torch.as_tensor(part.views)[:, VIEWS[name]], torch.as_tensor(part.labels))
            for part in split
        )
        results[name] = segmentation_probe(encoder, train, test, probe_steps, trial)
    return results


def rooms(run: Run[Settings]) -> tuple[Rooms, Rooms]:
    s = run.settings
    return run.once(split_rooms, run.data[s.room_dataset], s.room_height, s.held_out)


def room_arm(s: Settings) -> RoomArm:
    """Four views on the core graph."""
    recipe = Recipe(s.schedule(s.room_steps, s.room_rate), s.room_batch, s.room_temperature, "core")
    return RoomArm(tuple(VIEWS), s.patch_loss, recipe, encoder_for(s), s.room_crop, s.room_jitter)


def main_room_arms(s: Settings) -> dict[str, RoomArm]:
    """The arms that every seed trains."""
    core = room_arm(s)
    return {
        "full": replace(core, recipe=replace(core.recipe, graph="full")),
        "core": core,
        "one_view": replace(core, views=("L", "L")),
        "two_views": replace(core, views=core.views[:2]),
        "untrained": replace(core, objective="untrained"),
    }


def other_room_arms(s: Settings) -> dict[str, RoomArm]:
    """The arms that decide no claim."""
    core = room_arm(s)
    losses = [loss for loss in get_args(PatchLoss) if loss != s.patch_loss]
    return {loss: replace(core, objective=loss) for loss in losses} | {
        "three_views": replace(core, views=core.views[:3]),
        "supervised": replace(core, views=("L",), objective="supervised", jitter=0),
    }


def segment_rooms(
    run: Run[Settings], seed: int, arms: dict[str, RoomArm]
) -> dict[str, dict[str, Segmentation]]:
    """For each arm, the probe from L. The two graphs, and no training, get all four views'."""
    split, rest = rooms(run), (run.settings.probe_steps, run.trial(seed))
    calls = {
        name: (split, arm, len(VIEWS) if name in (*GRAPHS, "untrained") else 1, *rest)
        for name, arm in arms.items()
    }
    return run.each(train_and_segment, calls)


def train_and_name_digits(
    split: tuple[films.Clips, films.Clips],
    views: tuple[str, ...],
    encoder: Callable[[int], Encoder],
    recipe: Recipe,
    trial: Trial,
) -> float:
    """The probe's accuracy on the digit, from the first view's encoder. Alone, it is untrained."""
    stored = [torch.as_tensor(split[0].views[:, films.VIEWS[name]]) for name in views]

    def build() -> Contrastive:
        encoders = (pooled(encoder(view.shape[1])) for view in stored)
        branches = [(each, mlp(each.width, 256, 128)) for each in encoders]
        return Contrastive([e for e, _ in branches], [head for _, head in branches], recipe)

    if len(views) == 1:
        read = lambda model, frames: model.features([frames.float()])  # noqa: E731
        model = untrained(lambda: [pooled(encoder(1))], read, stored[0], recipe.batch, trial.seed)
    else:
        model = fit_views(build, random_batches(stored, trial.device), recipe, trial).network
    frames = (part.views[:, films.VIEWS[views[0]]].astype("f4") for part in split)
    seen, unseen = (embed(model.encoders[0].to(trial.device), part, 128) for part in frames)
    return linear_probe(seen, split[0].labels, unseen, split[1].labels)


def clips(run: Run[Settings], seed: int, scenery: float) -> tuple[films.Clips, films.Clips]:
    s = run.settings
    counts = (s.training_clips, s.test_clips)
    return run.once(films.draw_clips, run.data[s.clip_dataset], counts, scenery, s.held_out, seed)


def name_digits(
    run: Run[Settings], seed: int, scenery: float, arms: dict[str, tuple[str, ...]]
) -> Measurements:
    s, split = run.settings, clips(run, seed, scenery)
    recipe = Recipe(s.schedule(s.clip_steps, s.clip_rate), s.clip_batch, s.clip_temperature, "core")
    calls = {
        n: (split, views, encoder_for(s), recipe, run.trial(seed)) for n, views in arms.items()
    }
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
