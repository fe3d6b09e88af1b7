"""Chapter 6: CMC on the lightness and colour of STL-10, beside four baselines."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Literal, cast, get_args

import numpy as np
import torch
from PIL import Image
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Generator, nn

from replicate.datasets import Dataset, load_stl10, stl10_stand_in
from replicate.experiments.run import HeldOut, Measurements, Run
from replicate.experiments.siamese import Fit
from replicate.experiments.two_views import (
    Contrastive,
    Objective,
    Recipe,
    converted,
    fit_views,
    untrained_views,
)
from replicate.information import Bound, estimate_bound
from replicate.losses import cosine_scores
from replicate.probes import linear_probe
from replicate.runs.fixed import ending_in, fixed_probe, summary
from replicate.training import Schedule, embed
from replicate.views import lab_views, resized

CANDIDATES = 256


@dataclass(frozen=True)
class Settings:
    seeds: PositiveInt = 3
    held_out: HeldOut = "test"
    stored_size: PositiveInt = 48  # crops are cut from images of this size
    size: PositiveInt = 32
    width: PositiveInt = 24
    smallest_area: PositiveFloat = 0.2
    steps: PositiveInt = 2400
    batch: PositiveInt = 128
    peak_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.0
    temperature: PositiveFloat = 0.2
    negatives: NonNegativeInt = 0  # from a memory bank; 0 takes the rest of the batch
    predictive_rate: PositiveFloat = 2e-3
    regression: Literal["l1", "l2"] = "l2"


SETTINGS = {
    "quick": Settings(seeds=1, stored_size=24, size=16, width=8, steps=120, batch=64),
    "cpu": Settings(),
    # 240 passes over 105,000 images, with the negatives of the authors' code.
    "gpu": Settings(
        stored_size=96,
        size=64,
        width=96,
        steps=98_000,
        batch=256,
        peak_rate=1e-3,
        weight_decay=1e-6,
        temperature=0.1,
        negatives=16_384,
        predictive_rate=1e-3,
    ),
}
MINIATURE = {"batch": 16, "width": 8}
THINNING = {"stl10": 13}


@dataclass(frozen=True)
class Photographs:
    images: np.ndarray  # (n, 3, size, size) bytes
    labels: np.ndarray


@dataclass(frozen=True)
class Split:
    train: Photographs
    test: Photographs
    pretraining: np.ndarray  # the training images, and any unlabelled ones


def load(profile: str) -> list[Dataset]:
    return [stl10_stand_in() if profile == "quick" else load_stl10(unlabelled=profile == "gpu")]


def split_images(stl10: Dataset, size: int, held_out: HeldOut) -> Split:
    """The official split, or with a fixed fifth of the training images as validation images."""
    random = np.random.default_rng(0)
    labelled = stl10["labels"] >= 0
    train = random.permutation(np.flatnonzero(labelled & ~stl10["test"]))
    test = random.permutation(np.flatnonzero(stl10["test"]))
    if held_out == "validation":
        train, test = np.split(train, [len(train) * 4 // 5])

    def shrunk(rows: np.ndarray) -> np.ndarray:
        images = np.empty((len(rows), size, size, 3), np.uint8)
        for place, row in enumerate(rows):
            picture = Image.fromarray(stl10["images"][row])
            images[place] = np.asarray(picture.resize((size, size), Image.Resampling.BOX))
        return np.ascontiguousarray(images.transpose(0, 3, 1, 2))

    seen, unseen = (
        Photographs(shrunk(rows), np.asarray(stl10["labels"][rows])) for rows in (train, test)
    )
    return Split(seen, unseen, shrunk(np.r_[train, np.flatnonzero(~labelled)]))


def draw(run: Run[Settings]) -> Split:
    return run.once(
        split_images, run.data["stl10"], run.settings.stored_size, run.settings.held_out
    )


def recipe_for(s: Settings, objective: Objective) -> Recipe:
    rate = s.predictive_rate if objective == "predictive" else s.peak_rate
    shared = (
        objective,
        Schedule(s.steps, rate, s.weight_decay),
        s.batch,
        s.size,
        s.width,
        s.smallest_area,
    )
    if objective == "contrastive":
        return Recipe(*shared, temperature=s.temperature, negatives=s.negatives)
    return (
        Recipe(*shared, regression=s.regression) if objective == "predictive" else Recipe(*shared)
    )


def train_rivals(run: Run[Settings], seed: int) -> dict[Objective, Fit]:
    """The two objectives that need no labels."""
    images, objectives = draw(run).pretraining, get_args(Objective)[:2]
    recipes = {objective: recipe_for(run.settings, objective) for objective in objectives}
    return run.each(fit_views, {o: (images, None, r, seed, run.device) for o, r in recipes.items()})


def probe_features(model: nn.Module, split: Split, device: torch.device) -> float:
    model, train, test = deepcopy(model).to(device), split.train, split.test
    return linear_probe(
        embed(model, train.images, 128), train.labels, embed(model, test.images, 128), test.labels
    )


def probe_pixels(split: Split, size: int) -> float:
    train, test = (
        torch.cat(lab_views(resized(torch.as_tensor(part.images), size)), dim=1).flatten(1).numpy()
        for part in (split.train, split.test)
    )
    return linear_probe(train, split.train.labels, test, split.test.labels)


@torch.no_grad()
def bound_on(model: nn.Module, images: np.ndarray) -> Bound:
    """log(k + 1) - L from L to ab, on crops like those of training."""
    cmc, generator = cast(Contrastive, model.eval()), Generator().manual_seed(0)
    candidates = min(CANDIDATES, len(images) // 2)
    batches = [b for b in converted(images).float().split(candidates) if len(b) == candidates]
    pairs = (cmc.embeddings(cmc.separate_crops(batch, generator)) for batch in batches)
    return estimate_bound(cosine_scores(z[0], z[1], cmc.recipe.temperature) for z in pairs)


@torch.no_grad()
def colour_matches(model: nn.Module, images: np.ndarray, queries: int, count: int) -> np.ndarray:
    """For the L of each of the first images, the rows whose ab the critic scores highest."""
    cmc = cast(Contrastive, model.eval())
    batches = torch.as_tensor(images).split(128)
    z = [cmc.embeddings(lab_views(resized(batch, cmc.recipe.size))) for batch in batches]
    light, colour = (torch.cat(parts) for parts in zip(*z, strict=True))
    return cosine_scores(light[:queries], colour, 1).topk(count).indices.numpy()


def probes(run: Run[Settings], models: dict[str, nn.Module]) -> Measurements:
    split = draw(run)
    return run.each(probe_features, {name: (m, split, run.device) for name, m in models.items()})


def bounds(run: Run[Settings], model: nn.Module) -> Measurements:
    """The bound's formula on test images, and on as many training images."""
    split = draw(run)
    bound = run.once(bound_on, model, split.test.images)
    seen = run.once(bound_on, model, split.train.images[: len(split.test.images)])
    return {
        "bound": bound.nats,
        "bound_error": bound.standard_error,
        "ceiling": bound.ceiling,
        "training_score": seen.nats,
    }


def measure(run: Run[Settings], seed: int) -> Measurements:
    fits, recipe = train_rivals(run, seed), recipe_for(run.settings, "contrastive")
    models = {
        "probe": fits["contrastive"].network,
        "predictive_probe": fits["predictive"].network,
        "untrained_probe": run.once(untrained_views, draw(run).train.images, recipe, seed),
    }
    measured = probes(run, models) | bounds(run, models["probe"])
    return measured | {"probe_gain": measured["probe"] - measured["untrained_probe"]}


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    split, recipe = draw(run), recipe_for(run.settings, "supervised")
    train, snapshots = split.train, train_rivals(run, seed)["contrastive"].snapshots
    supervised = run.once(fit_views, train.images, train.labels, recipe, seed, run.device).network
    models = {f"step{step}_probe": model for step, model in snapshots.items()}
    measured = probes(run, models | {"supervised_probe": supervised})
    for step, model in snapshots.items():
        measured |= {f"step{step}_{name}": value for name, value in bounds(run, model).items()}
    return measured | {"pixel_probe": run.once(probe_pixels, split, run.settings.size)}


def photograph_scores(split: Split, recipe: Recipe) -> Measurements:
    images = split.train.images
    return {
        "fixed_probe": fixed_probe(),
        "views": summary(converted(images)),
        "features": summary(embed(untrained_views(images, recipe, 0), split.test.images)),
    }


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    fixed = photograph_scores(draw(run), recipe_for(run.settings, "contrastive"))
    return ending_in(measured, "bound", "ceiling", "training_score") | fixed
