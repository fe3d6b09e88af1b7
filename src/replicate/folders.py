"""Where data and caches live, and how a file is replaced in one piece."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

__all__: list[str] = []


def data_folder() -> Path:
    """The real data sets. Only the data scripts write here."""
    return _folder("REPLICATE_DATA", "data")


def cache_folder() -> Path:
    """Decoded pictures and finished trainings. Safe to delete."""
    return _folder("REPLICATE_CACHE", "cache")


def _folder(variable: str, default: str) -> Path:
    chosen = os.environ.get(variable) or user_cache_path("replicate-book") / default
    return Path(chosen).expanduser().resolve()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of ``path`` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        yield draft
        draft.replace(path)
