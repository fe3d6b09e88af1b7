"""Where the book, the data and the cache are, and how a file is replaced in one piece."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from platformdirs import user_cache_path


def data_folder() -> Path:
    """The real data sets. Only the data scripts write here."""
    return _folder("REPLICATE_DATA", "data")


def cache_folder() -> Path:
    """Decoded pictures and finished trainings. Safe to delete."""
    return _folder("REPLICATE_CACHE", "cache")


def own_book() -> Path | None:
    """The checkout, or the folder from ``replicate new``, that the command was typed in."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "_toc.yml").is_file() and (folder / "book" / "results").is_dir():
            return folder
    return None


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


def digest_of_sources(paths: Iterable[Path]) -> str:
    """A hash of these files' text, whatever their line endings."""
    texts = [(path.name, path.read_text("utf-8", errors="replace")) for path in paths]
    return hashlib.sha256(repr(sorted(texts)).encode()).hexdigest()[:16]


def read_cached(path: Path, **options: Any) -> Any:
    import joblib  # slow to import, and `--help` needs this module

    try:
        return joblib.load(path, **options)
    except Exception as error:  # unpickling a damaged file can raise anything
        raise ValueError(f"the cache file {path} is damaged: delete it") from error
