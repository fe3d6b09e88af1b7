"""The one training loop. Beside it stand batches, checkpoints, precision and several processes."""

from replicate.training.loop import Schedule, embed, train

__all__ = ["Schedule", "embed", "train"]
