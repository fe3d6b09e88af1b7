"""CMC with MoCo's queue (He et al. 2020) in the place of the memory bank."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Generator, Tensor, nn

from replicate.errors import InputError
from replicate.losses.bank import softmax_loss
from replicate.losses.infonce import check_temperature, unit_length
from replicate.methods.cmc import Branches


class Queue(nn.Module):
    """The latest keys of one view, newest first. They start as random directions."""

    keys: Tensor

    def __init__(self, length: int, dimensions: int) -> None:
        super().__init__()
        self.register_buffer("keys", unit_length(torch.randn(length, dimensions)))

    def scores(self, anchors: Tensor, keys: Tensor, temperature: float) -> Tensor:
        """Return each anchor's log critic against its own key (column 0), then the queue's."""
        scaled = unit_length(anchors) / temperature  # (n, d)
        positive = (scaled * keys).sum(dim=1, keepdim=True)  # (n, 1)
        return torch.cat([positive, scaled @ self.keys.T], dim=1)

    def push(self, keys: Tensor) -> None:
        """Add a batch's keys, and drop as many of the oldest."""
        self.keys = torch.cat([keys, self.keys])[: len(self.keys)]


class MoCo(Branches):
    """Two views' branches, a copy of them that follows slowly, and a queue of the copy's keys."""

    def __init__(
        self,
        encoders: Iterable[Any],
        heads: Iterable[Any],
        temperature: float,
        negatives: int,
        momentum: float,
    ) -> None:
        super().__init__(encoders, heads)
        check_temperature(temperature)
        if not 0 <= momentum < 1:
            raise InputError(f"MoCo's momentum must be in [0, 1), got {momentum}")
        self.temperature = temperature
        self.momentum = momentum
        self.slow = deepcopy(Branches(self.encoders, self.heads)).requires_grad_(False)
        self.queues: Any = nn.ModuleList(Queue(negatives, head.width) for head in self.heads)

    @torch.no_grad()
    def follow(self) -> None:
        """Move the copy's weights a little towards those of the branches."""
        for name, weights in self.slow.named_parameters():
            weights.lerp_(self.get_parameter(name), 1 - self.momentum)

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        """Pick each anchor's key from the other view's queue.

        The four ``views`` are both views of the anchors' crop, and then both of the keys' crop.
        """
        self.follow()
        self.slow.train()  # running statistics would lag, and let the anchors tell a key's age
        anchors = self(views[:2])
        keys = [unit_length(z) for z in self.slow(views[2:])]
        losses = []
        for view, other in ((0, 1), (1, 0)):
            scores = self.queues[other].scores(anchors[view], keys[other], self.temperature)
            losses.append(softmax_loss(scores))
        for queue, new_keys in zip(self.queues, keys, strict=True):
            queue.push(new_keys)
        return torch.stack(losses).sum()
