"""A memory bank, which gives many negatives without a forward pass, and the losses that use it."""

import math

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import softplus

from replicate.losses.infonce import cosine_scores, unit_length

__all__: list[str] = []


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
        """Log critic values of each anchor against its own entry (column 0), then its negatives.

        Each anchor draws its own ``negatives``, with replacement; None takes all other entries.
        One matrix product scores the whole bank and the draw picks from those scores, so no
        tensor of shape (anchors, negatives, dimensions) is ever made.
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
        everything = cosine_scores(anchors, self.entries, temperature)  # (n, size)
        return everything.gather(1, torch.cat([rows[:, None], others], dim=1))

    @torch.no_grad()
    def update(self, rows: Tensor, embeddings: Tensor) -> None:
        """Blend new embeddings into their entries. ``rows`` must not repeat."""
        blend = self.momentum * self.entries[rows] + (1 - self.momentum) * unit_length(embeddings)
        self.entries[rows] = unit_length(blend)


def shared_scores(
    bank: MemoryBank,
    anchors: Tensor,
    rows: Tensor,
    temperature: float,
    negatives: int,
    generator: Generator | None = None,
) -> Tensor:
    """Like ``bank.scores``, but all anchors share one draw, so the bank's size costs nothing.

    An anchor's own entry may be drawn. It then scores minus infinity, and counts for nothing.
    """
    if negatives < 1:
        raise ValueError(f"negatives must be at least 1, got {negatives}")
    drawn = torch.randint(len(bank.entries), (negatives,), generator=generator, device=rows.device)
    scaled = unit_length(anchors) / temperature  # (n, d)
    positive = (scaled * bank.entries[rows]).sum(dim=1, keepdim=True)  # (n, 1)
    others = (scaled @ bank.entries[drawn].T).masked_fill_(rows[:, None] == drawn, -math.inf)
    return torch.cat([positive, others], dim=1)


def softmax_loss(scores: Tensor) -> Tensor:
    """Cross-entropy of picking column 0: the sampled softmax, or with every entry the full one."""
    return (scores.logsumexp(dim=1) - scores[:, 0]).mean()


class NoiseContrastiveLoss(nn.Module):
    """NCE: a yes-or-no question about each candidate. It is not InfoNCE, and gives no bound.

    The normaliser Z starts as ``samples`` times the first batch's mean critic value, and then
    follows it as a running mean. A ``momentum`` of 1 freezes Z, as the CMC authors' code does.
    """

    log_z: Tensor

    def __init__(self, samples: int, momentum: float = 0.99) -> None:
        super().__init__()
        if not 0 <= momentum <= 1:
            raise ValueError(f"momentum must be in [0, 1], got {momentum}")
        self.samples, self.momentum = samples, momentum
        self.register_buffer("log_z", torch.tensor(math.nan))

    def forward(self, scores: Tensor) -> Tensor:
        """The loss of log critic values (n, 1 + negatives), with the match in column 0."""
        batch_log_z = scores.detach().logsumexp((0, 1)) + math.log(self.samples / scores.numel())
        keep, take = (math.log(w) if w else -math.inf for w in (self.momentum, 1 - self.momentum))
        running = torch.logaddexp(self.log_z + keep, batch_log_z + take)
        self.log_z = torch.where(self.log_z.isnan(), batch_log_z, running)
        # P(match) = p / (p + negatives / samples), with p = exp(score) / Z, is a sigmoid of this:
        log_odds = scores - self.log_z - math.log((scores.shape[1] - 1) / self.samples)
        return (softplus(-log_odds[:, 0]) + softplus(log_odds[:, 1:]).sum(dim=1)).mean()
