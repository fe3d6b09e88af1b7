"""The model that ``CMC`` trains: an encoder and a head for each view, and perhaps a bank."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Generator, Tensor, nn

from replicate.encoders import mlp
from replicate.losses.infonce import cosine_scores, matching_loss, multiview_loss, view_pairs
from replicate.memory import MemoryBank, shared_scores, softmax_loss

EMBEDDING = 64
CANDIDATES = 1024  # the most that the bound chooses among
TEMPERATURES = np.geomspace(0.01, 100, 41)


class Branches(nn.Module):
    def __init__(self, encoders: Sequence[nn.Module], widths: Sequence[int]) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(encoders)
        self.heads = nn.ModuleList(mlp(width, 256, EMBEDDING) for width in widths)

    def features(self, views: Sequence[Tensor]) -> list[Tensor]:
        return [encoder(view) for encoder, view in zip(self.encoders, views, strict=True)]

    def forward(self, views: Sequence[Tensor]) -> list[Tensor]:
        return [head(f) for head, f in zip(self.heads, self.features(views), strict=True)]


class Contrast(nn.Module):
    """The loss of a graph of views, with negatives from the batch or from a bank for each view."""

    def __init__(
        self, views: int, samples: int, graph: str, temperature: float, negatives: int | None
    ) -> None:
        super().__init__()
        self.graph, self.temperature, self.negatives = graph, temperature, negatives
        self.banks = nn.ModuleList(
            MemoryBank(samples, EMBEDDING) for _ in range(views) if negatives
        )

    def forward(self, z: list[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        if not self.negatives:
            return multiview_loss(z, self.graph, self.temperature)
        banks = [bank for bank in self.banks if isinstance(bank, MemoryBank)]
        draw = (self.temperature, self.negatives, generator)
        losses = [
            softmax_loss(shared_scores(banks[j], z[i], rows, *draw))
            for pair in view_pairs(len(z), self.graph)
            for i, j in (pair, pair[::-1])
        ]
        for bank, embeddings in zip(banks, z, strict=True):
            bank.update(rows, embeddings)
        return torch.stack(losses).sum()


def bound(first: Tensor, second: Tensor, temperature: float) -> float:
    """log(k + 1) - L from one view to another, over shuffled batches of nearly equal size."""
    order = torch.randperm(len(first), generator=Generator().manual_seed(0))
    batches = order.tensor_split(math.ceil(len(order) / CANDIDATES))
    losses = (matching_loss(cosine_scores(first[b], second[b], temperature)) for b in batches)
    return float(
        np.mean([math.log(len(b)) - float(v) for b, v in zip(batches, losses, strict=True)])
    )


def best_temperatures(z: list[Tensor], graph: str) -> list[float]:
    """For each pair, the temperature with the highest bound. If the views share nothing, it is
    so high that the critic abstains, and the bound is near 0.
    """
    return [
        float(max(TEMPERATURES, key=lambda temperature: bound(z[i], z[j], temperature)))
        for i, j in view_pairs(len(z), graph)
    ]


def mean_bound(z: list[Tensor], graph: str, temperatures: Sequence[float]) -> float:
    pairs = zip(view_pairs(len(z), graph), temperatures, strict=True)
    return float(np.mean([bound(z[i], z[j], temperature) for (i, j), temperature in pairs]))
