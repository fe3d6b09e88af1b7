"""Chapter 9: pairs of views that share more or less, and the features that each pair teaches."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Generator, Tensor

from replicate.datasets import Dataset
from replicate.encoders import pooled
from replicate.experiments.batches import fit_on_batches, untrained
from replicate.experiments.run import Measurements, Run
from replicate.experiments.stl10 import Split, photograph_scores, probe_features
from replicate.experiments.stl10 import load as load_photographs
from replicate.experiments.sweeps import GPU, QUICK, SweepSettings, draw, recipe_for
from replicate.experiments.two_views import Contrastive, Recipe, converted
from replicate.information import Bound, estimate_bound
from replicate.losses import cosine_scores, info_nce
from replicate.metrics import rank_correlation
from replicate.probes import linear_probe
from replicate.runs.fixed import ending_in, fixed_arrays, summary
from replicate.training import embed
from replicate.views import resized
from replicate.views.patches import distant_patches
from replicate.views.splits import split_views

CANDIDATES = 2000
TEMPERATURES = np.geomspace(0.005, 0.5, 17)
TILES = 3  # a patch is a third of the image's side


@dataclass(frozen=True)
class Settings(SweepSettings):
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


class ColourSplit(Contrastive):
    """Chapter 6's model on another split of the colours."""

    def __init__(self, recipe: Recipe, split: str) -> None:
        super().__init__(recipe, samples=0)
        self.split = split

    def views_of(self, images: Tensor) -> list[Tensor]:
        return split_views(images, self.split)

    def forward(self, images: Tensor) -> Tensor:
        views = self.views_of(resized(images, self.recipe.size))
        return torch.cat([pooled(maps) for maps in self.encode(views)], dim=1)


class PatchPair(Contrastive):
    """Chapter 6's model on two colour patches, a fixed distance apart."""

    channels = (3, 3)

    def __init__(self, recipe: Recipe, distance: int) -> None:
        super().__init__(recipe, samples=0)
        self.distance = distance

    def views_of(self, images: Tensor) -> list[Tensor]:
        return split_views(images, "R/GB")  # stacked again, these are R, G and B

    def separate_crops(self, stacked: Tensor, generator: Generator) -> list[Tensor]:
        return distant_patches(stacked, self.recipe.size, self.distance, generator)

    def forward(self, images: Tensor) -> Tensor:
        """The first encoder's features of the nine patches that tile each image."""
        rgb, size = torch.cat(self.views_of(images), dim=1), self.recipe.size
        tiles = [tile for strip in rgb.split(size, dim=2) for tile in strip.split(size, dim=3)]
        return torch.cat([self.encoders[0](tile).mean(dim=(2, 3)) for tile in tiles], dim=1)


def load(profile: str) -> list[Dataset]:
    return load_photographs(profile)


@torch.no_grad()
def shared_information(model: ColourSplit | PatchPair, split: Split) -> Bound:
    """Chapter 5's bound on test images, with the trained critic at its best temperature.

    The temperature of training caps the scores, and with them the bound. So the one that
    serves the bound best is chosen anew, on training images.
    """
    candidates, generator = min(CANDIDATES, len(split.test.images) // 2), Generator().manual_seed(0)

    def embedded(images: np.ndarray) -> list[Tensor]:
        parts = converted(images, model.views_of).split(125)
        z = [model.embeddings(model.separate_crops(part.float(), generator)) for part in parts]
        return [torch.cat(of_view) for of_view in zip(*z, strict=True)]

    first, second = embedded(split.train.images[:candidates])
    temperature = min(TEMPERATURES, key=lambda t: float(info_nce(first, second, t)))
    starts = range(0, len(split.test.images) - candidates + 1, candidates)
    batches = (embedded(split.test.images[start : start + candidates]) for start in starts)
    return estimate_bound(cosine_scores(z[0], z[1], temperature) for z in batches)


def train_pair(build: Any, images: np.ndarray, seed: int, device: torch.device) -> Any:
    blank = build()
    stacked, recipe = converted(images, blank.views_of), blank.recipe
    return fit_on_batches(build, stacked, recipe.batch, recipe.schedule, seed, device).network


def try_split(split: Split, recipe: Recipe, name: str, seed: int, device: torch.device) -> Outcome:
    model = train_pair(lambda: ColourSplit(recipe, name), split.pretraining, seed, device)
    return Outcome(probe_features(model, split, device), shared_information(model, split))


def try_distance(
    split: Split, recipe: Recipe, distance: int, seed: int, device: torch.device
) -> Outcome:
    model = train_pair(lambda: PatchPair(recipe, distance), split.pretraining, seed, device)
    bound, labels = shared_information(model, split), split.train.labels
    train, test = (embed(model.to(device), part.images, 128) for part in (split.train, split.test))
    held = len(train) * 4 // 5
    validation = linear_probe(train[:held], labels[:held], train[held:], labels[held:])
    return Outcome(linear_probe(train, labels, test, split.test.labels), bound, validation)


def probe_untrained_patches(split: Split, recipe: Recipe, seed: int, device: torch.device) -> float:
    images = torch.as_tensor(split.train.images)
    model = untrained(lambda: PatchPair(recipe, 0), images, recipe.batch // 4, seed)
    return probe_features(model, split, device)


def patch_recipe(s: Settings) -> Recipe:
    if s.stored_size % (16 * TILES):
        raise ValueError(f"stored_size must be a multiple of {16 * TILES}, got {s.stored_size}")
    return recipe_for(replace(s, size=s.stored_size // TILES, steps=s.patch_steps))


def colour_outcomes(run: Run[Settings], seed: int) -> dict[str, Outcome]:
    split, recipe = draw(run), recipe_for(run.settings)
    calls = {name: (split, recipe, name, seed, run.device) for name in run.settings.splits}
    return run.each(try_split, calls)


def distance_outcomes(run: Run[Settings], seed: int) -> dict[int, Outcome]:
    split, recipe = draw(run), patch_recipe(run.settings)
    calls = {d: (split, recipe, d, seed, run.device) for d in sorted(run.settings.distances)}
    return run.each(try_distance, calls)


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
    arguments = (draw(run), patch_recipe(run.settings), seed, run.device)
    return {"untrained_patch_probe": run.once(probe_untrained_patches, *arguments)}


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    split, recipe = draw(run), patch_recipe(run.settings)
    images = torch.as_tensor(split.train.images)
    model = untrained(lambda: PatchPair(recipe, 0), images, recipe.batch, 0)
    fixed = photograph_scores(split, recipe_for(run.settings)) | {
        "fixed_correlation": rank_correlation(*fixed_arrays((9,), (9,))),
        "patch_features": summary(embed(model, split.test.images)),
    }
    return ending_in(measured, "_nats", "ceiling", "headroom") | fixed
