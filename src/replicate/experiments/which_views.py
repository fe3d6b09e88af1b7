"""Chapter 9: pairs of views that share more or less, and the features that each pair teaches."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from replicate.datasets.photographs import Split
from replicate.devices import Device
from replicate.information import Bound, best_temperature, bound_in_batches, cosine_critic
from replicate.methods.cmc import Contrastive
from replicate.metrics import rank_correlation
from replicate.probes import linear_probe
from replicate.runs.parts import FIRST_FRESH_SEED, Part
from replicate.runs.run import Measurements, Run
from replicate.runs.validators import Data, checked_by, multiple_of
from replicate.setups import photographs
from replicate.setups.fixed_scores import ending_in, fixed_correlation
from replicate.setups.photographs import GPU, PhotographArm, arm_for, crop_embeddings, draw
from replicate.training.loop import Trial
from replicate.views.splits import SPLITS, split_views, standardised, whitened
from replicate.views.view_sets import DistantPatches

CANDIDATES = 2000
TEMPERATURES = np.geomspace(0.005, 0.5, 17)
SCALED_ON = 1000  # training images that fix the scaling of each view
SCALINGS = {"standardised": standardised, "whitened": whitened}
PAPERS_SPLITS = (  # twelve of its sixteen: the rest are Y/UV and three of CIE's RGB
    *("L/ab", "L/uv", "Y/CbCr", "Y/IQ", "H/ED", "H/SV"),
    *("R/GB", "G/RB", "B/RG", "X/YZ", "Y/XZ", "Z/XY"),
)
TILES = 3  # a patch is a third of the image's side


def _check_no_repeats(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError("each value may be given only once")
    return values


def _check_split(name: str) -> str:
    if name not in SPLITS:
        raise ValueError(f"{name!r} is no split: choose from {', '.join(SPLITS)}")
    return name


def _check_distances(distances: tuple[int, ...], settings: "Settings", data: Data) -> None:
    most = settings.stored_size - settings.stored_size // TILES
    if max(distances) > most:
        raise ValueError(
            f"each must be from 0 to {most}, which is two thirds of "
            f"stored_size={settings.stored_size}"
        )


Splits = Annotated[
    tuple[Annotated[str, AfterValidator(_check_split)], ...],
    Field(min_length=5),
    AfterValidator(_check_no_repeats),
]
Distances = Annotated[
    tuple[NonNegativeInt, ...],
    Field(min_length=5),
    AfterValidator(_check_no_repeats),
    checked_by(_check_distances),
]


@dataclass(frozen=True)
class ColourSettings(photographs.PhotographSettings):
    second_share: PositiveFloat = 1.0  # either view may be the richer one
    splits: Splits = PAPERS_SPLITS
    scaling: Literal["standardised", "whitened"] = "standardised"


@dataclass(frozen=True)
class Settings(ColourSettings):
    stored_size: Annotated[int, multiple_of(16 * TILES)] = 48
    scaling: Literal["standardised", "whitened"] = "whitened"
    splits: Splits = ("L/ab", "Y/CbCr", "b/La", "R/GB", "G/RB", "B/RG")
    distances: Distances = (2, 8, 16, 24, 32)
    patch_steps: PositiveInt = 600


SETTINGS = {
    "quick": Settings(seeds=1, width=4, steps=80, batch=32, peak_rate=0.02, patch_steps=20),
    "cpu": Settings(width=12),
    "gpu": Settings(**GPU, width=12, steps=500, distances=(4, 16, 32, 48, 64), unlabelled=20_000),
}
MINIATURE = {"batch": 16, "width": 4}
THINNING = {"stl10": 13}


class Outcome(NamedTuple):
    probe: float
    bound: Bound
    validation_probe: float = np.nan
    untrained_probe: float = np.nan


def shared_information(
    model: Contrastive, arm: PhotographArm, split: Split, device: Device
) -> Bound:
    """Return chapter 5's bound on test images, with the trained critic at its best temperature.

    The temperature of training caps the scores, and with them the bound. So the one that
    serves the bound best is chosen anew, on training images.
    """
    candidates = min(CANDIDATES, len(split.test.images) // 2)
    seen = crop_embeddings(arm, model, split.train.images[:candidates], device)
    critic = cosine_critic(best_temperature([seen], TEMPERATURES))
    first, second = crop_embeddings(arm, model, split.test.images, device)
    return bound_in_batches(critic, first, second, candidates)


def try_colours(split: Split, arm: PhotographArm, scaling: str, trial: Trial) -> Outcome:
    """Scale each view, and probe its encoders before and after training."""
    some_images = torch.as_tensor(split.train.images[:SCALED_ON])
    convert = SCALINGS[scaling](arm.views.convert, some_images)
    arm = replace(arm, views=replace(arm.views, convert=convert))
    model = arm.fit(split.pretraining, trial).network
    return Outcome(
        photographs.probe(arm, model, split, trial.device),
        shared_information(model, arm, split, trial.device),
        untrained_probe=photographs.probe_untrained(split, arm, trial),
    )


def try_patches(split: Split, arm: PhotographArm, trial: Trial) -> Outcome:
    """Train on two patches, and probe the first one's encoder.

    A second probe, scored on the last fifth of the training images, serves to choose a distance.
    """
    model = arm.fit(split.pretraining, trial).network
    train = arm.features(model, split.train.images, trial.device)
    test = arm.features(model, split.test.images, trial.device)
    labels = split.train.labels
    cut = len(train) * 4 // 5
    probe = partial(linear_probe, device=trial.device)
    validation = probe(train[:cut], labels[:cut], train[cut:], labels[cut:])
    accuracy = probe(train, labels, test, split.test.labels)
    return Outcome(accuracy, shared_information(model, arm, split, trial.device), validation)


def colour_arm(settings: ColourSettings, name: str) -> PhotographArm:
    """Return the arm whose views are the named split of the colours, such as "R/GB"."""
    arm = arm_for(settings)
    return replace(arm, views=replace(arm.views, convert=partial(split_views, split=name)))


def patch_arm(settings: Settings, distance: int = 0) -> PhotographArm:
    """Return the arm whose views are two patches, so many pixels apart."""
    arm = arm_for(replace(settings, steps=settings.patch_steps))
    return replace(arm, views=DistantPatches(settings.stored_size // TILES, distance))


def colour_outcomes(run: Run[Any], seed: int) -> dict[str, Outcome]:
    """Train and score each split of the colours."""
    split = draw(run)
    calls = {}
    for name in run.settings.splits:
        arm = colour_arm(run.settings, name)
        calls[name] = (split, arm, run.settings.scaling, run.trial(seed))
    return run.each(try_colours, calls)


def distance_outcomes(run: Run[Settings], seed: int) -> dict[int, Outcome]:
    """Return this seed's outcome at each distance, the nearest first.

    All seeds train at once, since five distances would leave a core idle.
    """
    split = draw(run)
    distances = sorted(run.settings.distances)
    calls = {}
    for distance in distances:
        arm = patch_arm(run.settings, distance)
        for each_seed in range(run.settings.seeds):
            calls[distance, each_seed] = (split, arm, run.trial(each_seed))
    outcomes = run.each(try_patches, calls)
    return {distance: outcomes[distance, seed] for distance in distances}


def _scores(by_name: dict[str, Outcome]) -> Measurements:
    probes = {f"{name}_probe": outcome.probe for name, outcome in by_name.items()}
    nats = {f"{name}_nats": outcome.bound.nats for name, outcome in by_name.items()}
    errors = {f"{name}_error": outcome.bound.standard_error for name, outcome in by_name.items()}
    return probes | nats | errors


def colour_scores(colours: dict[str, Outcome]) -> Measurements:
    """Return each split's scores, and how the probes are correlated with the bounds."""
    by_name = {name.replace("/", "_"): outcome for name, outcome in colours.items()}
    measured = _scores(by_name)
    for name, outcome in by_name.items():
        measured[f"untrained_{name}_probe"] = outcome.untrained_probe
    bounds = [outcome.bound for outcome in colours.values()]
    nats = [bound.nats for bound in bounds]
    before = np.array([outcome.untrained_probe for outcome in colours.values()])
    after = np.array([outcome.probe for outcome in colours.values()])
    return measured | {
        "gain_correlation": rank_correlation(nats, after - before),
        "colour_correlation": rank_correlation(nats, after),
        "untrained_colour_correlation": rank_correlation(nats, before),
        "ceiling": bounds[0].ceiling,
        "colour_headroom": min(bound.ceiling - bound.nats for bound in bounds),
        "splits": len(colours),
    }


def distance_scores(distances: dict[int, Outcome]) -> Measurements:
    """Return each distance's scores, and the probes at both ends and at the best between them."""
    nearest, *between, farthest = distances
    middle = max(between, key=lambda distance: distances[distance].validation_probe)
    by_name = {f"distance{distance}": outcome for distance, outcome in distances.items()}
    return _scores(by_name) | {
        "middle_distance": middle,
        "nearest_probe": distances[nearest].probe,
        "middle_probe": distances[middle].probe,
        "farthest_probe": distances[farthest].probe,
    }


def measure(run: Run[Settings], seed: int) -> Measurements:
    measured = colour_scores(colour_outcomes(run, seed))
    measured |= distance_scores(distance_outcomes(run, seed))
    untrained = photographs.untrained_probes(run, patch_arm(run.settings))
    measured["untrained_patch_probe"] = untrained[seed]
    return measured


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    fixed = photographs.signed_scores(run)
    fixed["fixed_correlation"] = fixed_correlation()
    fixed["patch_features"] = photographs.untrained_summary(run, patch_arm(run.settings))
    return ending_in(measured, "_nats", "ceiling", "headroom") | fixed


def measure_colours(run: Run[ColourSettings], seed: int) -> Measurements:
    return colour_scores(colour_outcomes(run, seed))


def signed_colour_scores(run: Run[ColourSettings], measured: Measurements) -> Measurements:
    fixed = photographs.signed_scores(run) | {"fixed_correlation": fixed_correlation()}
    return ending_in(measured, "_nats", "ceiling", "headroom") | fixed


PARTS = {
    "colours": Part(
        settings={
            "quick": ColourSettings(seeds=1, stored_size=24, size=16, width=4, steps=20, batch=32),
            "cpu": ColourSettings(width=12),
            "gpu": ColourSettings(**GPU, width=12, steps=500, unlabelled=20_000),
        },
        measure=measure_colours,
        first_seed=FIRST_FRESH_SEED,
        miniature=MINIATURE | {"stored_size": 24, "size": 16},
        thinning=THINNING,
        signed_scores=signed_colour_scores,
    )
}
