"""Training an encoder for L and one for ab: by contrast, by prediction or with labels."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import cross_entropy, l1_loss, mse_loss

from replicate.encoders import GRID, mlp, pooled, view_decoder, view_encoder
from replicate.experiments.siamese import Fit
from replicate.losses import multiview_loss
from replicate.memory import MemoryBank, softmax_loss
from replicate.training import Schedule, train
from replicate.views import lab_views, random_crops, resized

Objective = Literal["contrastive", "predictive", "supervised"]
CHANNELS = (1, 2)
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

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.features = 8 * recipe.width * GRID**2  # of each view
        self.encoders = nn.ModuleList(view_encoder(c, recipe.width) for c in CHANNELS)

    def forward(self, images: Tensor) -> Tensor:
        views = lab_views(resized(images, self.recipe.size))
        return torch.cat([pooled(maps) for maps in self.encode(views)], dim=1)

    def extra_repr(self) -> str:
        return repr(self.recipe)

    def encode(self, views: list[Tensor]) -> list[Tensor]:
        return [encoder(view) for encoder, view in zip(self.encoders, views, strict=True)]

    def cropped_views(self, images: Tensor, generator: Generator) -> list[Tensor]:
        size, smallest_area = self.recipe.size, self.recipe.smallest_area
        return lab_views(random_crops(images, size, smallest_area, generator))

    def separate_crops(self, images: Tensor, generator: Generator) -> list[Tensor]:
        """L from one crop of each image, and ab from another."""
        return [self.cropped_views(images, generator)[view] for view in (0, 1)]


class Contrastive(TwoViews):
    def __init__(self, recipe: Recipe, samples: int) -> None:
        super().__init__(recipe)
        self.heads = nn.ModuleList(mlp(self.features, 512, EMBEDDING) for _ in CHANNELS)
        if recipe.negatives:
            self.banks: Any = nn.ModuleList(MemoryBank(samples, EMBEDDING) for _ in CHANNELS)

    def embeddings(self, views: list[Tensor]) -> list[Tensor]:
        return [head(pooled(m)) for head, m in zip(self.heads, self.encode(views), strict=True)]

    def loss(self, images: Tensor, rows: Tensor, generator: Generator) -> Tensor:
        """Pick each image's ab from its L, and its L from its ab."""
        z = self.embeddings(self.separate_crops(images, generator))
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
        self.decoders = nn.ModuleList(view_decoder(recipe.width, c) for c in reversed(CHANNELS))

    def predictions(self, views: list[Tensor]) -> list[Tensor]:
        return [decode(m) for decode, m in zip(self.decoders, self.encode(views), strict=True)]

    def loss(self, images: Tensor, rows: Tensor, generator: Generator) -> Tensor:
        """Paint each crop's ab from its L, and its L from its ab."""
        light, colour = self.cropped_views(images, generator)
        guessed_colour, guessed_light = self.predictions([light, colour])
        error = l1_loss if self.recipe.regression == "l1" else mse_loss
        return error(guessed_colour, colour) + error(guessed_light, light)


class Supervised(TwoViews):
    labels: Tensor

    def __init__(self, recipe: Recipe, labels: np.ndarray) -> None:
        super().__init__(recipe)
        self.register_buffer("labels", torch.tensor(labels))
        self.classifier = nn.Linear(2 * self.features, int(labels.max()) + 1)

    def loss(self, images: Tensor, rows: Tensor, generator: Generator) -> Tensor:
        features = [pooled(maps) for maps in self.encode(self.cropped_views(images, generator))]
        return cross_entropy(self.classifier(torch.cat(features, dim=1)), self.labels[rows])


def fit_views(
    images: np.ndarray, labels: np.ndarray | None, recipe: Recipe, seed: int, device: torch.device
) -> Fit:
    """Train on images (n, 3, h, h) of bytes. Only the supervised objective is given labels."""
    if not 2 <= recipe.batch <= len(images) or recipe.size % (8 * GRID):
        raise ValueError(
            f"need a batch from 2 to {len(images)}, and a size that is a multiple of 16"
        )
    on_device = torch.as_tensor(images).to(device)
    marks = {max(1, recipe.schedule.steps // part) for part in (32, 8, 4, 2)}
    snapshots = {}

    def build() -> nn.Module:
        if labels is not None:
            return Supervised(recipe, labels)
        return (
            Predictive(recipe)
            if recipe.objective == "predictive"
            else Contrastive(recipe, len(images))
        )

    def batch_loss(model: Any, generator: Generator) -> Tensor:
        # Every batch is full and has no image twice, which would be its own negative.
        rows = torch.randperm(len(images), generator=generator, device=device)[: recipe.batch]
        return model.loss(on_device[rows], rows, generator)

    def keep_snapshot(step: int, model: nn.Module) -> None:
        if step in marks:
            snapshots[step] = deepcopy(model).cpu().eval()

    model, losses = train(
        build, batch_loss, recipe.schedule, seed=seed, device=device, after_step=keep_snapshot
    )
    return Fit(model.cpu(), losses, snapshots)


@torch.no_grad()
def untrained_views(images: np.ndarray, recipe: Recipe, seed: int) -> TwoViews:
    """The encoders that training starts from, with batch normalisation fitted to the images."""
    torch.manual_seed(seed)
    model, generator = TwoViews(recipe), Generator().manual_seed(seed)
    for _ in range(40):
        rows = torch.randperm(len(images), generator=generator)[: recipe.batch]
        model(torch.as_tensor(images)[rows])
    return model.eval()
