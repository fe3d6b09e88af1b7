"""Chapter 9: pairs of views that share more or less, and the features that each pair teaches."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Generator, Tensor

from replicate.datasets.photographs import Split
from replicate.information import Bound, best_temperature, estimate_bound
from replicate.losses import cosine_scores
from replicate.methods.cmc import Contrastive
from replicate.metrics import rank_correlation
from replicate.probes import linear_probe
from replicate.runs import photographs
from replicate.runs.fixed import ending_in, fixed_arrays
from replicate.runs.photographs import GPU, QUICK, Arm, arm_for, draw
from replicate.runs.run import Measurements, Run
from replicate.training.loop import Trial
from replicate.views.photographs import DistantPatches
from replicate.views.splits import split_views

CANDIDATES = 2000
TEMPERATURES = np.geomspace(0.005, 0.5, 17)
TILES = 3  # a patch is a third of the image's side


@dataclass(frozen=True)
class Settings(photographs.PhotographSettings):
    splits: Annotated[tuple[str, ...], Field(min_length=5)] = (
        *("L/ab", "Y/CbCr", "b/La"),
        *("R/GB", "G/RB", "B/RG"),
    )
    distances: Annotated[tuple[NonNegativeInt, ...], Field(min_length=5)] = (2, 8, 16, 24, 32)
    patch_steps: PositiveInt = 600


SETTINGS = {
    "quick": Settings(**QUICK, patch_steps=20),
    "cpu": Settings(steps=400),
    "gpu": Settings(**GPU, distances=(4, 16, 32, 48, 64), patch_steps=GPU["steps"]),
}
MINIATURE = {"batch": 16, "width": 4}
THINNING = {"stl10": 13}


class Outcome(NamedTuple):
    probe: float
    bound: Bound
    validation_probe: float = np.nan


@torch.no_grad()
def shared_information(model: Contrastive, arm: Arm, split: Split) -> Bound:
    """Chapter 5's bound on test images, with the trained critic at its best temperature.

    The temperature of training caps the scores, and with them the bound. So the one that
    serves the bound best is chosen anew, on training images.
    """
    candidates, generator = min(CANDIDATES, len(split.test.images) // 2), Generator().manual_seed(0)

    def embedded(images: np.ndarray) -> list[Tensor]:
        parts = zip(*(view.float().split(125) for view in arm.views.stored(images)), strict=True)
        z = [model(arm.views.drawn(part, generator)) for part in parts]
        return [torch.cat(of_view) for of_view in zip(*z, strict=True)]

    temperature = best_temperature([embedded(split.train.images[:candidates])], TEMPERATURES)
    starts = range(0, len(split.test.images) - candidates + 1, candidates)
    batches = (embedded(split.test.images[start : start + candidates]) for start in starts)
    return estimate_bound(cosine_scores(z[0], z[1], temperature) for z in batches)


def try_views(split: Split, arm: Arm, trial: Trial) -> Outcome:
    """A distance is chosen by its probe on the last fifth of the training images."""
    model = arm.fit(split.pretraining, trial).network
    train, test = (
        arm.features(model, part.images, trial.device) for part in (split.train, split.test)
    )
    held, labels, validation = len(train) * 4 // 5, split.train.labels, np.nan
    if isinstance(arm.views, DistantPatches):
        validation = linear_probe(train[:held], labels[:held], train[held:], labels[held:])
    accuracy = linear_probe(train, labels, test, split.test.labels)
    return Outcome(accuracy, shared_information(model, arm, split), validation)


def colour_arm(s: Settings, name: str) -> Arm:
    arm = arm_for(s)
    return replace(arm, views=replace(arm.views, convert=partial(split_views, split=name)))


def patch_arm(s: Settings, distance: int = 0) -> Arm:
    if s.stored_size % (16 * TILES):
        raise ValueError(f"stored_size must be a multiple of {16 * TILES}, got {s.stored_size}")
    views = DistantPatches(s.stored_size // TILES, distance)
    return replace(arm_for(replace(s, steps=s.patch_steps)), views=views)


def colour_outcomes(run: Run[Settings], seed: int) -> dict[str, Outcome]:
    s, split = run.settings, draw(run)
    return run.each(try_views, {n: (split, colour_arm(s, n), run.trial(seed)) for n in s.splits})


def distance_outcomes(run: Run[Settings], seed: int) -> dict[int, Outcome]:
    s, split = run.settings, draw(run)
    calls = {d: (split, patch_arm(s, d), run.trial(seed)) for d in sorted(s.distances)}
    return run.each(try_views, calls)


def measure(run: Run[Settings], seed: int) -> Measurements:
    colours, distances = colour_outcomes(run, seed), distance_outcomes(run, seed)
    named = {name.replace("/", "_"): outcome for name, outcome in colours.items()}
    named |= {f"distance{distance}": outcome for distance, outcome in distances.items()}
    measured = {f"{name}_probe": outcome.probe for name, outcome in named.items()}
    measured |= {f"{name}_nats": outcome.bound.nats for name, outcome in named.items()}
    measured |= {f"{name}_error": outcome.bound.standard_error for name, outcome in named.items()}
    bounds = [outcome.bound for outcome in colours.values()]
    nearest, *between, farthest = distances
    middle = max(between, key=lambda distance: distances[distance].validation_probe)
    return measured | {
        "colour_correlation": rank_correlation(
            [bound.nats for bound in bounds], [outcome.probe for outcome in colours.values()]
        ),
        "ceiling": bounds[0].ceiling,
        "colour_headroom": min(bound.ceiling - bound.nats for bound in bounds),
        "middle_distance": middle,
        "nearest_probe": distances[nearest].probe,
        "middle_probe": distances[middle].probe,
        "farthest_probe": distances[farthest].probe,
    }


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    arm = patch_arm(replace(run.settings, batch=run.settings.batch // 4))  # each has nine patches
    untrained = run.once(photographs.probe_untrained, draw(run), arm, run.trial(seed))
    return {"untrained_patch_probe": untrained}


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    fixed = photographs.signed_scores(run) | {
        "fixed_correlation": rank_correlation(*fixed_arrays((9,), (9,))),
        "patch_features": photographs.untrained_summary(run, patch_arm(run.settings)),
    }
    return ending_in(measured, "_nats", "ceiling", "headroom") | fixed
