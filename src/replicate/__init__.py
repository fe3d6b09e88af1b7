"""The library behind the book. Each module lists its public names in ``__all__``."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from replicate.estimators import CMC, DrLIM, load_model, pretrained_features, save_model

__all__ = ["CMC", "DrLIM", "load_model", "pretrained_features", "save_model"]


def __getattr__(name: str) -> Any:
    """PyTorch loads only when an estimator is asked for, so that ``--help`` answers at once."""
    if name not in __all__:
        raise AttributeError(f"module 'replicate' has no attribute {name!r}")
    return getattr(import_module("replicate.estimators"), name)
