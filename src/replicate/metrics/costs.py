"""What each source of negatives costs on the CPU, forward and backward, in one direction."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import torch
from torch import Tensor, nn

from replicate.losses.bank import NoiseContrastiveLoss, softmax_loss
from replicate.losses.infonce import info_nce
from replicate.models.memory import MemoryBank

ROUNDS = 5
TEMPERATURE = 0.1


def gathered_scores(
    bank: MemoryBank, anchors: Tensor, rows: Tensor, temperature: float, negatives: int
) -> Tensor:
    """Compute what ``MemoryBank.scores`` does, by first copying out each anchor's own negatives."""
    size = len(bank.entries)
    others = (rows[:, None] + torch.randint(1, size, (len(rows), negatives))) % size
    chosen = torch.cat([rows[:, None], others], dim=1)
    return bank.copied_scores(anchors, chosen, temperature)


def bank_losses(size: int, anchors: Tensor, negatives: int) -> dict[str, Callable[[], Tensor]]:
    """Return each loss on a bank of this size, as a function to time."""
    bank = MemoryBank(size, anchors.shape[1])
    rows = torch.arange(len(anchors)) % size
    scores = partial(bank.scores, anchors, rows, TEMPERATURE)
    gathered = partial(gathered_scores, bank, anchors, rows, TEMPERATURE)
    nce = NoiseContrastiveLoss(size)
    return {
        f"sampled{size}": lambda: softmax_loss(scores(negatives)),
        f"nce{size}": lambda: nce(scores(negatives)),
        f"full{size}": lambda: softmax_loss(scores()),
        f"gathered{size}": lambda: softmax_loss(gathered(negatives)),
    }


def kept_megabytes(loss: Callable[[], Tensor]) -> float:
    """Return the memory that the forward pass holds on to for the backward pass."""
    kept = {}

    def note(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        loss().backward()
    return sum(kept.values()) / 1e6


def loss_costs(
    encoder: nn.Module, images: Tensor, embedding: int, negatives: int, bank_sizes: tuple[int, ...]
) -> dict[str, float]:
    """Measure each loss's megabytes, and its median time as a multiple of the encoder's."""
    anchors = torch.randn(len(images), embedding, requires_grad=True)
    others = torch.randn(len(images), embedding, requires_grad=True)
    losses = {
        "encoder": lambda: encoder(images).sum(),
        "in_batch": lambda: info_nce(anchors, others, TEMPERATURE),
    }
    for size in bank_sizes:
        losses |= bank_losses(size, anchors, negatives)
    costs = {f"{name}_megabytes": kept_megabytes(loss) for name, loss in losses.items()}
    seconds: dict[str, list[float]] = {name: [] for name in losses}
    for _ in range(ROUNDS):  # in turns, so that a busy moment slows all alike
        for name, loss in losses.items():
            start = time.perf_counter()
            loss().backward()
            seconds[name].append(time.perf_counter() - start)
    unit = median(seconds["encoder"])
    return costs | {f"{name}_time": median(times) / unit for name, times in seconds.items()}
