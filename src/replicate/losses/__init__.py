"""The losses of both papers."""

from replicate.losses.infonce import cosine_scores, info_nce, multiview_loss
from replicate.losses.springs import attraction, contrastive_loss, repulsion

__all__ = [
    "attraction",
    "contrastive_loss",
    "cosine_scores",
    "info_nce",
    "multiview_loss",
    "repulsion",
]
