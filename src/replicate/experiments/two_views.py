"""Training an encoder for L and one for ab: by contrast, by prediction or with labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import cross_entropy, l1_loss, mse_loss

from replicate.encoders import GRID, mlp, pooled, view_decoder, view_encoder
from replicate.experiments.batches import fit_on_batches, untrained
from replicate.experiments.siamese import Fit
from replicate.losses import multiview_loss
from replicate.memory import MemoryBank, softmax_loss
from replicate.training import Schedule
from replicate.views import lab_views, random_crops, resized

Objective = Literal["contrastive", "predictive", "supervised"]
EMBEDDING = 128


@dataclass(frozen=True)
class Recipe:
    objective: Objective
    schedule: Schedule
    batch: int
    size: int
    width: int
    smallest_area: float
    temperature: float = 0.1
    negatives: int = 0  # from a memory bank; 0 takes the rest of the batch
    regression: Literal["l1", "l2"] = "l2"


class TwoViews(nn.Module):
    """The part that every objective shares. Calling it gives the features that a probe reads."""

    channels: tuple[int, ...] = (1, 2)  # of each view

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        if recipe.size % (8 * GRID):
            raise ValueError(f"size must be a multiple of {8 * GRID}, got {recipe.size}")
        self.recipe = recipe
        self.features = 8 * recipe.width * GRID**2  # of each view
        self.encoders = nn.ModuleList(view_encoder(c, recipe.width) for c in self.channels)

    def forward(self, images: Tensor) -> Tensor:
        views = lab_views(resized(images, self.recipe.size))
        return torch.cat([pooled(maps) for maps in self.encode(views)], dim=1)

    def extra_repr(self) -> str:
        return repr(self.recipe)

    def encode(self, views: list[Tensor]) -> list[Tensor]:
        return [encoder(view) for encoder, view in zip(self.encoders, views, strict=True)]

    def shared_crop(self, stacked: Tensor, generator: Generator) -> list[Tensor]:
        crops = random_crops(stacked, self.recipe.size, self.recipe.smallest_area, generator)
        return list(crops.split(self.channels, dim=1))

    def separate_crops(self, stacked: Tensor, generator: Generator) -> list[Tensor]:
        """Each view of an image from a crop of its own."""
        size, smallest_area = self.recipe.size, self.recipe.smallest_area
        views = stacked.split(self.channels, dim=1)
        return [random_crops(view, size, smallest_area, generator) for view in views]


class Contrastive(TwoViews):
    def __init__(self, recipe: Recipe, samples: int) -> None:
        super().__init__(recipe)
        self.heads = nn.ModuleList(mlp(self.features, 512, EMBEDDING) for _ in self.channels)
        if recipe.negatives:
            self.banks: Any = nn.ModuleList(MemoryBank(samples, EMBEDDING) for _ in self.channels)

    def embeddings(self, views: list[Tensor]) -> list[Tensor]:
        return [head(pooled(m)) for head, m in zip(self.heads, self.encode(views), strict=True)]

    def loss(self, lab: Tensor, rows: Tensor, generator: Generator) -> Tensor:
        """Pick each image's ab from its L, and its L from its ab."""
        z = self.embeddings(self.separate_crops(lab, generator))
        if self.recipe.negatives:
            return self.bank_loss(z, rows, generator)
        return multiview_loss(z, "full", self.recipe.temperature)

    def bank_loss(self, z: list[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        settings = (self.recipe.temperature, self.recipe.negatives, generator)
        scores = [self.banks[1 - view].scores(z[view], rows, *settings) for view in (0, 1)]
        for bank, embeddings in zip(self.banks, z, strict=True):
            bank.update(rows, embeddings)
        return softmax_loss(scores[0]) + softmax_loss(scores[1])


class Predictive(TwoViews):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.decoders = nn.ModuleList(
            view_decoder(recipe.width, c) for c in reversed(self.channels)
        )

    def predictions(self, views: list[Tensor]) -> list[Tensor]:
        return [decode(m) for decode, m in zip(self.decoders, self.encode(views), strict=True)]

    def loss(self, lab: Tensor, rows: Tensor, generator: Generator) -> Tensor:
        """Paint each crop's ab from its L, and its L from its ab."""
        light, colour = self.shared_crop(lab, generator)
        guessed_colour, guessed_light = self.predictions([light, colour])
        error = l1_loss if self.recipe.regression == "l1" else mse_loss
        return error(guessed_colour, colour) + error(guessed_light, light)


class Supervised(TwoViews):
    labels: Tensor

    def __init__(self, recipe: Recipe, labels: np.ndarray) -> None:
        super().__init__(recipe)
        self.register_buffer("labels", torch.tensor(labels))
        self.classifier = nn.Linear(2 * self.features, int(labels.max()) + 1)

    def loss(self, lab: Tensor, rows: Tensor, generator: Generator) -> Tensor:
        features = [pooled(maps) for maps in self.encode(self.shared_crop(lab, generator))]
        return cross_entropy(self.classifier(torch.cat(features, dim=1)), self.labels[rows])


def converted(images: np.ndarray, convert: Callable[[Tensor], list[Tensor]] = lab_views) -> Tensor:
    """The views of every image, stacked as channels. Converting once is much faster than at
    every step, and float16 halves the memory.
    """
    parts = torch.as_tensor(images).split(256)
    return torch.cat([torch.cat(convert(part), dim=1).half() for part in parts])


def fit_views(
    images: np.ndarray, labels: np.ndarray | None, recipe: Recipe, seed: int, device: torch.device
) -> Fit:
    """Train on images (n, 3, h, h) of bytes. Only the supervised objective is given labels."""

    def build() -> nn.Module:
        if labels is not None:
            return Supervised(recipe, labels)
        if recipe.objective == "predictive":
            return Predictive(recipe)
        return Contrastive(recipe, len(images))

    marks = {max(1, recipe.schedule.steps // part) for part in (32, 8, 4, 2)}
    lab = converted(images)
    return fit_on_batches(build, lab, recipe.batch, recipe.schedule, seed, device, marks)


def untrained_views(images: np.ndarray, recipe: Recipe, seed: int) -> nn.Module:
    return untrained(lambda: TwoViews(recipe), torch.as_tensor(images), recipe.batch, seed)
