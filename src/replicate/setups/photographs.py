"""What the chapters on photographs share: their settings, and an arm to train and probe."""

import math
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Generator, Tensor

from replicate.datasets.photographs import Split, split_images
from replicate.devices import Device
from replicate.methods.cmc import Branches, Recipe
from replicate.probes import linear_probe
from replicate.runs.run import Measurements, Run
from replicate.runs.settings import TrainingSettings, named
from replicate.runs.validators import Data, checked_by, multiple_of, require_columns, require_range
from replicate.setups.arms import Arm
from replicate.setups.fields import Area, Side
from replicate.setups.fixed_scores import fixed_probe, summary
from replicate.training.batches import Batches, random_batches
from replicate.training.loop import Trial
from replicate.views.view_sets import ColourViews

__all__ = ["PhotographArm", "PhotographSettings", "arm_for", "draw", "probe"]


def labelled_count(settings: "PhotographSettings", data: Data) -> int:
    """Return how many labelled training images ``draw`` gives."""
    dataset = data[settings.dataset]
    count = int(np.sum((dataset["labels"] >= 0) & ~dataset["test"]))
    return count * 4 // 5 if settings.held_out == "validation" else count


def _check_dataset(name: str, settings: Any, data: Data) -> None:
    dataset = data[name]
    require_columns(dataset, "images", "labels", "test")
    if dataset["images"].shape[3:] != (3,) or dataset["labels"].ndim != 1:
        raise ValueError(f"{name} needs RGB images (n, h, w, 3), labels (n,) and test (n,)")


PhotographDataset = Annotated[str, checked_by(_check_dataset)]


def _check_batch(batch: int, settings: "PhotographSettings", data: Data) -> None:
    unlabelled = np.flatnonzero(data[settings.dataset]["labels"] < 0)[: settings.unlabelled]
    count = labelled_count(settings, data) + len(unlabelled)
    require_range(batch, 2, count, f"there are {count} images to train on")


@dataclass(frozen=True)
class PhotographSettings(TrainingSettings):
    """The base class of the settings of a chapter on photographs, such as chapter 7.

    The defaults are a small set-up, with which a chapter can train many arms. Make your own frozen
    dataclass from it, and add your fields. ``dataset``, ``encoder`` and ``optimiser`` each take
    one of the library's names, or "module:function".

    Attributes:
        seeds: How many seeds to measure.
        held_out: What to score on: "test", or "validation" for a fifth of the training images.
        stored_size: The side of the images that crops are cut from, and that a probe reads.
        size: The side of a crop, which is a multiple of 16.
        width: How many maps the first layer of the L encoder has.
        steps: The length of a training.
        batch: How many images each step takes.
        peak_rate: The highest learning rate.
        temperature: What the loss divides each cosine by.
    """

    optimiser: str = "muon"
    dataset: PhotographDataset = "stl10"
    unlabelled: NonNegativeInt | None = None  # the most such images to train on; None: all
    encoder: str = "lean"
    stored_size: Side = 48  # crops are cut from images of this size, and probes read them
    size: Annotated[int, multiple_of(16)] = 32
    width: PositiveInt = 16
    second_share: PositiveFloat = 0.5  # the second view's encoder has this share of the width
    smallest_area: Area = 0.2
    steps: PositiveInt = 400
    batch: Annotated[int, checked_by(_check_batch)] = 128
    peak_rate: PositiveFloat = 4e-3
    weight_decay: NonNegativeFloat = 0.0
    temperature: PositiveFloat = 0.15
    shared_negatives: bool = False  # a batch shares any draw from a bank that is larger than itself

    @property
    def widths(self) -> tuple[int, int]:
        return self.width, math.ceil(self.second_share * self.width)


QUICK: dict[str, Any] = {"seeds": 1, "size": 16, "width": 8, "steps": 100, "batch": 48}
GPU: dict[str, Any] = {"stored_size": 96, "size": 64, "batch": 256, "shared_negatives": True}


@dataclass(frozen=True)
class PhotographArm(Arm):
    """One variant of CMC, whose samples are images (n, 3, h, h) of bytes. See ``arm_for``."""

    views: Any  # one of the sets in views/view_sets.py
    widths: tuple[int, ...]

    def channels_and_widths(self) -> list[tuple[int, int]]:
        return list(zip(self.views.channels, self.widths, strict=True))

    def batches(self, samples: np.ndarray, device: Device) -> Batches:
        return random_batches(self.views.stored(samples, device), device, self.views.drawn)

    def read(self, model: Branches, pictures: Tensor) -> Tensor:
        return self.views.features(model, pictures)

    @torch.no_grad()
    def features(self, model: Branches, images: np.ndarray, device: Device = "cpu") -> np.ndarray:
        """Return the features of many images, read a batch at a time by a copy of the model."""
        model = deepcopy(model).to(device).eval()
        batches = torch.as_tensor(images).split(128)
        features = [self.read(model, batch.to(device)) for batch in batches]
        return torch.cat(features).numpy(force=True)


def draw(run: Run[Any]) -> Split:
    """Return the run's training and held-out photographs, at their stored size.

    The result is a frozen dataclass. Its ``pretraining`` holds the images to learn from without
    labels, as bytes (n, 3, side, side). Its ``train`` and ``test`` are for the probe, and each has
    ``images`` and ``labels``. With ``held_out="validation"``, ``test`` holds validation images.
    """
    settings: PhotographSettings = run.settings
    dataset = run.data[settings.dataset]
    return run.once(
        split_images, dataset, settings.stored_size, settings.held_out, settings.unlabelled
    )


def arm_for(
    settings: PhotographSettings, negatives: int | None = 0, **choices: Any
) -> PhotographArm:
    """Return the arm of CMC on L and ab.

    Args:
        settings: The run's settings.
        negatives: How many to draw from a memory bank. 0 takes the rest of the batch, with no
            bank, and None takes the whole bank.
        choices: What differs from the settings in this arm's loss, such as ``temperature=0.3``.
    """
    is_large_draw = negatives is not None and negatives > settings.batch
    recipe = Recipe(
        settings.schedule(settings.steps, settings.peak_rate, settings.weight_decay),
        settings.batch,
        settings.temperature,
        negatives=negatives,
        shared_negatives=settings.shared_negatives and is_large_draw,
    )
    return PhotographArm(
        encoder=named("encoder", settings.encoder),
        recipe=replace(recipe, **choices),
        views=ColourViews(settings.size, settings.smallest_area),
        widths=settings.widths,
    )


@torch.no_grad()
def crop_embeddings(
    arm: PhotographArm, model: Branches, images: np.ndarray, device: Device = "cpu"
) -> list[Tensor]:
    """Return each view's embeddings of the images, with the views drawn as in training."""
    model = deepcopy(model).to(device)
    generator = Generator(device).manual_seed(0)
    stored = arm.views.stored(images, device)
    batch_size = 125
    by_batch = []
    for start in range(0, len(images), batch_size):
        batch = [view[start : start + batch_size].float() for view in stored]
        by_batch.append(model(arm.views.drawn(batch, generator)))
    return [torch.cat(of_one_view) for of_one_view in zip(*by_batch, strict=True)]


def probe(arm: PhotographArm, model: Branches, split: Split, device: Device) -> float:
    """Fit a linear probe to the model's features, and return its accuracy on ``split.test``."""
    train = arm.features(model, split.train.images, device)
    test = arm.features(model, split.test.images, device)
    return linear_probe(train, split.train.labels, test, split.test.labels, device=device)


def probe_untrained(split: Split, arm: PhotographArm, trial: Trial) -> float:
    model = arm.untrained(split.train.images, trial.seed, trial.device)
    return probe(arm, model, split, trial.device)


def untrained_probes(run: Run[Any], arm: PhotographArm) -> dict[int, float]:
    """Return the probe of each seed's untrained encoders."""
    split = draw(run)
    calls = {seed: (split, arm, run.trial(seed)) for seed in range(run.settings.seeds)}
    return run.each(probe_untrained, calls)


def untrained_summary(run: Run[Any], arm: PhotographArm) -> float:
    """Return one number that sums up the untrained encoders' features, for a signature."""
    split = draw(run)
    model = arm.untrained(split.train.images, seed=0)
    return summary(arm.features(model, split.test.images))


def signed_scores(run: Run[Any]) -> Measurements:
    """Return the scores that every chapter on photographs adds to its signature.

    The views are among them, because batch normalisation hides their scale from the losses.
    """
    arm = arm_for(run.settings)
    views = torch.cat(arm.views.stored(draw(run).train.images), dim=1)
    return {
        "fixed_probe": fixed_probe(),
        "views": summary(views),
        "features": untrained_summary(run, arm),
    }
