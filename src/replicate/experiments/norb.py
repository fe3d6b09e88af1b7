"""Chapter 4: the poses of a NORB airplane, with neighbours from the camera's position."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.sparse.csgraph import connected_components

from replicate.datasets.norb import Poses
from replicate.graphs import pose_graph
from replicate.methods.classical import Maps, lle_on_graph
from replicate.methods.drlim import Recipe, fit_map
from replicate.metrics import angle_error, linear_r2, within_group_share
from replicate.runs.run import Measurements, Run
from replicate.runs.settings import TrainingSettings, named
from replicate.training import embed
from replicate.training.loop import Fit
from replicate.views import standardised

OTHER_AIRPLANES = (2, 3)
MASK_CONTRAST = 2.0  # standard deviations from an image's median, which is its background


@dataclass(frozen=True)
class Settings(TrainingSettings):
    dataset: str = "norb"
    network: str = "norb"
    training_images: PositiveInt = 660
    steps: PositiveInt = 600
    peak_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 1e-3
    margin: PositiveFloat = 1.0
    repulsion_weight: NonNegativeFloat = 1.0
    starts: PositiveInt = 3
    folding_weight: PositiveFloat = 19.0  # dissimilar pairs for each similar one: the paper's
    folding_starts: PositiveInt = 6


SETTINGS = {
    "quick": Settings(seeds=1, training_images=330, steps=150, starts=2, folding_starts=2),
    "cpu": Settings(),
    "gpu": Settings(starts=8),
}
MINIATURE = {"training_images": 250, "starts": 2, "folding_starts": 2}


def draw(run: Run[Settings], seed: int, airplane: int = 0) -> tuple[Poses, Poses]:
    """Split one airplane's images. Validation images are the last fifth of the training ones."""
    norb, count = run.data[run.settings.dataset], run.settings.training_images
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(norb["instance"] == airplane))
    if not 200 <= count <= len(rows) - 200:
        raise ValueError(
            f"airplane {airplane} has {len(rows)} images and training_images is {count}: "
            "training and test need 200 each"
        )
    cut = count if run.settings.held_out == "test" else count * 4 // 5
    end = len(rows) if run.settings.held_out == "test" else count
    train, held = (
        Poses(
            standardised(norb["images"][part]),
            *(np.asarray(norb[column][part]) for column in ("azimuth", "elevation", "lighting")),
        )
        for part in (rows[:cut], rows[cut:end])
    )
    return train, held


def train_starts(run: Run[Settings], seed: int, airplane: int = 0, **changes: Any) -> list[Fit]:
    """Train from several initialisations. The lowest final training loss comes first."""
    s, train = replace(run.settings, **changes), draw(run, seed, airplane)[0]
    graph = pose_graph(train.azimuth, train.elevation)
    schedule = s.schedule(s.steps, s.peak_rate, s.weight_decay)
    recipe = Recipe(schedule, "all", margin=s.margin, repulsion_weight=s.repulsion_weight)
    shared = (named("network", s.network), train.images, graph, recipe)
    fits = [run.once(fit_map, *shared, run.trial(1000 * seed + start)) for start in range(s.starts)]
    return sorted(fits, key=lambda fit: fit.losses[-1])


def folding_starts(run: Run[Settings], seed: int) -> list[Fit]:
    s = run.settings
    return train_starts(run, seed, repulsion_weight=s.folding_weight, starts=s.folding_starts)


def drlim_maps(fit: Fit, train: Poses, test: Poses) -> Maps:
    return embed(fit.network, train.images), embed(fit.network, test.images)


def lle_maps(run: Run[Settings], seed: int) -> tuple[Maps, int]:
    """LLE on the pose graph of training and test images together, and that graph's components."""
    train, test = draw(run, seed)
    images = np.concatenate([train.images, test.images])
    graph = pose_graph(np.r_[train.azimuth, test.azimuth], np.r_[train.elevation, test.elevation])
    maps = run.once(lle_on_graph, images, graph, len(train.images), 3)
    return maps, connected_components(graph)[0]


def airplane_mask(images: np.ndarray) -> np.ndarray:
    """The pixels where the airplane, or its shadow, stands out in any standardised image."""
    background = np.median(images, axis=(1, 2), keepdims=True)
    return (np.abs(images - background) > MASK_CONTRAST).any(axis=0)


def hidden_units(fit: Fit) -> np.ndarray:
    """The first layer's weights as 20 pictures."""
    return fit.network.get_parameter("1.weight").detach().numpy().reshape(-1, 48, 48)


def weight_ratio(fit: Fit, train: Poses) -> float:
    size, mask = np.abs(hidden_units(fit)), airplane_mask(train.images)
    return float(size[:, mask].mean() / size[:, ~mask].mean())


def scores(maps: Maps, train: Poses, test: Poses, prefix: str = "") -> Measurements:
    seen, unseen = maps
    pose = 1000 * test.azimuth + test.elevation
    return {
        f"{prefix}azimuth_error": angle_error(seen, train.azimuth, unseen, test.azimuth),
        f"{prefix}elevation_r2": linear_r2(seen, train.elevation, unseen, test.elevation),
        f"{prefix}lighting_variance": within_group_share(unseen, pose),
    }


def measure(run: Run[Settings], seed: int) -> Measurements:
    train, test = draw(run, seed)
    fits = train_starts(run, seed)
    best, worst = fits[0], fits[-1]
    ours = scores(drlim_maps(best, train, test), train, test)
    maps, components = lle_maps(run, seed)
    lle = scores(maps, train, test, "lle_")
    return {
        **ours,
        "loss": float(best.losses[-1]),
        "weight_ratio": weight_ratio(best, train),
        **scores(drlim_maps(worst, train, test), train, test, "worst_start_"),
        "worst_start_loss": float(worst.losses[-1]),
        **lle,
        "lle_components": components,
        "lle_lighting_ratio": lle["lle_lighting_variance"] / ours["lighting_variance"],
        "lle_azimuth_ratio": lle["lle_azimuth_error"] / ours["azimuth_error"],
    }


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    train, test = draw(run, seed)
    no_decay = train_starts(run, seed, weight_decay=0.0)[0]
    measured = scores(drlim_maps(no_decay, train, test), train, test, "no_decay_")
    measured["no_decay_weight_ratio"] = weight_ratio(no_decay, train)
    folding = folding_starts(run, seed)
    for prefix, fit in (("folding_best_", folding[0]), ("folding_worst_", folding[-1])):
        measured |= scores(drlim_maps(fit, train, test), train, test, prefix)
    for airplane in OTHER_AIRPLANES:
        train, test = draw(run, seed, airplane)
        maps = drlim_maps(train_starts(run, seed, airplane)[0], train, test)
        measured |= scores(maps, train, test, f"airplane{airplane}_")
    return measured
