"""A memory bank, which gives many negatives without a forward pass."""

import math

import torch
from torch import Generator, Tensor, nn

from replicate.losses.infonce import check_temperature, cosine_scores, unit_length

FEW_NEGATIVES = 128
LARGE_BANK = 10_000  # entries


class MemoryBank(nn.Module):
    """The latest embedding of each sample, for one view. Entries start as random directions."""

    entries: Tensor

    def __init__(self, samples: int, dimensions: int, momentum: float = 0.5) -> None:
        super().__init__()
        if samples < 2 or not 0 <= momentum < 1:
            raise ValueError(f"need samples >= 2 and momentum in [0, 1), got {samples}, {momentum}")
        self.momentum = momentum
        self.register_buffer("entries", unit_length(torch.randn(samples, dimensions)))

    def scores(
        self,
        anchors: Tensor,
        rows: Tensor,
        temperature: float,
        negatives: int | None = None,
        generator: Generator | None = None,
    ) -> Tensor:
        """Return each anchor's log critic against its own entry (column 0), then its negatives.

        Each anchor draws its own ``negatives``, with replacement; None takes all other entries.
        A few negatives are copied out of a large bank. Otherwise it is cheaper to score the whole
        bank with one matrix product, and to let the draw pick from those scores.
        """
        size = len(self.entries)
        if negatives is None:
            offsets = torch.arange(1, size, device=rows.device)
        elif negatives < 1:
            raise ValueError(f"negatives must be at least 1, got {negatives}")
        else:
            shape = (len(rows), negatives)
            offsets = torch.randint(1, size, shape, generator=generator, device=rows.device)
        others = (rows[:, None] + offsets) % size  # an offset is never 0, so never the anchor's own
        chosen = torch.cat([rows[:, None], others], dim=1)  # (n, 1 + negatives)
        if others.shape[1] <= FEW_NEGATIVES and size >= LARGE_BANK:
            return self.copied_scores(anchors, chosen, temperature)
        everything = cosine_scores(anchors, self.entries, temperature)  # (n, size)
        return everything.gather(1, chosen)

    def copied_scores(self, anchors: Tensor, chosen: Tensor, temperature: float) -> Tensor:
        """Score each anchor against its own row of ``chosen``, by copying out those entries."""
        check_temperature(temperature)
        candidates = self.entries.index_select(0, chosen.flatten()).view(*chosen.shape, -1)
        return torch.bmm(unit_length(anchors)[:, None], candidates.mT)[:, 0] / temperature

    def shared_scores(
        self,
        anchors: Tensor,
        rows: Tensor,
        temperature: float,
        negatives: int,
        generator: Generator | None = None,
    ) -> Tensor:
        """Score as ``scores`` does, but with one draw for all, so the bank's size costs nothing.

        An anchor's own entry may be drawn. It then scores minus infinity, and counts for nothing.
        """
        if negatives < 1:
            raise ValueError(f"negatives must be at least 1, got {negatives}")
        size = len(self.entries)
        drawn = torch.randint(size, (negatives,), generator=generator, device=rows.device)
        scaled = unit_length(anchors) / temperature  # (n, d)
        positive = (scaled * self.entries[rows]).sum(dim=1, keepdim=True)  # (n, 1)
        others = scaled @ self.entries.index_select(0, drawn).T  # (n, negatives)
        others.masked_fill_(rows[:, None] == drawn, -math.inf)
        return torch.cat([positive, others], dim=1)

    @torch.no_grad()
    def update(self, rows: Tensor, embeddings: Tensor) -> None:
        """Blend new embeddings into their entries. ``rows`` must not repeat."""
        blend = self.momentum * self.entries[rows] + (1 - self.momentum) * unit_length(embeddings)
        self.entries[rows] = unit_length(blend)
