"""Contrastive Multiview Coding (Tian, Krishnan and Isola 2020): encode each view of a sample,
and train each embedding to pick out that sample's other views among negatives.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Generator, Tensor, nn

from replicate.losses.bank import NoiseContrastiveLoss, softmax_loss
from replicate.losses.infonce import PairLoss, both_ways, multiview_loss, view_pairs
from replicate.models.memory import MemoryBank
from replicate.training.batches import Batches
from replicate.training.loop import Fit, Schedule, Trial, fit_model


@dataclass(frozen=True)
class Recipe:
    schedule: Schedule
    batch: int
    temperature: float = 0.1
    graph: str = "full"  # which pairs of views are contrasted: all, or the "core" with each other
    pair_loss: PairLoss = both_ways  # for negatives from the batch
    negatives: int | None = 0  # from a memory bank. None: all of it; 0: the rest of the batch
    shared_negatives: bool = False  # one draw from the bank for all anchors, or one for each
    z_momentum: float | None = None  # of NCE's normaliser; None: a softmax in place of NCE


class Branches(nn.Module):
    """For each view, an encoder whose features are what we keep, and a head for the loss."""

    def __init__(self, encoders: Iterable[nn.Module], heads: Iterable[nn.Module] = ()) -> None:
        super().__init__()
        self.encoders: Any = nn.ModuleList(encoders)
        self.heads: Any = nn.ModuleList(heads)

    def features(self, views: Sequence[Tensor]) -> list[Tensor]:
        return [encoder(view) for encoder, view in zip(self.encoders, views, strict=True)]

    def mirrored_features(self, views: Sequence[Tensor]) -> list[Tensor]:
        """The mean of the features of pictures and of their mirror images, which is steadier."""
        both = zip(self.features(views), self.features([v.flip(3) for v in views]), strict=True)
        return [(plain + mirrored) / 2 for plain, mirrored in both]

    def forward(self, views: Sequence[Tensor]) -> list[Tensor]:
        """Each view's embeddings, shape (n, d)."""
        return [head(f) for head, f in zip(self.heads, self.features(views), strict=True)]


class Contrastive(Branches):
    """The branches and their loss. With a bank, it needs the number of ``samples``."""

    def __init__(
        self, encoders: Iterable[Any], heads: Iterable[Any], recipe: Recipe, samples: int = 0
    ) -> None:
        super().__init__(encoders, heads)
        self.recipe, pairs = recipe, view_pairs(len(self.encoders), recipe.graph)
        self.directions = [way for pair in pairs for way in (pair, pair[::-1])]
        self.banks: Any = nn.ModuleList()
        self.nce: Any = nn.ModuleList()
        if recipe.negatives != 0:
            self.banks += [MemoryBank(samples, head.width) for head in self.heads]
        if recipe.z_momentum is not None:
            self.nce += [NoiseContrastiveLoss(samples, recipe.z_momentum) for _ in self.directions]

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        """Pick each view of a sample from each other, among the batch or among the bank."""
        z, recipe = self(views), self.recipe
        if self.banks:
            return self.bank_loss(z, rows, generator)
        return multiview_loss(z, recipe.graph, recipe.temperature, pair_loss=recipe.pair_loss)

    def bank_loss(self, z: list[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        """Each view's embeddings look for their samples in another view's bank."""
        recipe, losses = self.recipe, []
        for direction, (view, other) in enumerate(self.directions):
            bank = self.banks[other]
            score = bank.shared_scores if recipe.shared_negatives else bank.scores
            scores = score(z[view], rows, recipe.temperature, recipe.negatives, generator)
            losses.append(self.nce[direction](scores) if self.nce else softmax_loss(scores))
        for bank, embeddings in zip(self.banks, z, strict=True):
            bank.update(rows, embeddings)
        return torch.stack(losses).sum()


def fit_views(
    build: Callable[[], nn.Module], batches: Batches, recipe: Recipe, trial: Trial, **options: Any
) -> Fit:
    """Train ``build()`` on batches of views. The options are those of ``fit_model``.

    The rivals are trained here too, so that they differ from CMC in their ``loss`` alone.
    """

    def batch_loss(model: Any, generator: Generator) -> Tensor:
        views, rows = batches(recipe.batch, generator)
        return model.loss(views, rows, generator)

    return fit_model(build, batch_loss, recipe.schedule, trial, **options)
