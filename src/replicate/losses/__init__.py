"""The losses of both papers."""

from replicate.losses.springs import attraction, contrastive_loss, repulsion

__all__ = ["attraction", "contrastive_loss", "repulsion"]
