"""Where the book's sources and a run's outputs are."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from replicate.experiments import CHAPTERS, check_profile

__all__: list[str] = []

PARTS = ("_config.yml", "_toc.yml", "book", "notebooks", "data_scripts", "assignments")


@dataclass(frozen=True)
class Edition:
    """A set of executed notebooks and their records: the published one, or a run's."""

    root: Path

    @property
    def results(self) -> Path:
        return self.root / "book" / "results"

    @property
    def cover(self) -> Path:
        return self.root / "book" / "static" / "cover.png"

    def notebook(self, chapter: str) -> Path:
        return self.root / "notebooks" / f"{CHAPTERS[chapter]}.ipynb"

    def record(self, chapter: str) -> Path:
        return self.results / f"{chapter}.json"


def own_book() -> Path | None:
    """The checkout, or the folder from ``replicate new``, that the command was typed in."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "_toc.yml").is_file() and (folder / "book" / "results").is_dir():
            return folder
    return None


def packaged_book() -> Path:
    in_wheel = Path(__file__).parent / "_sources"
    return in_wheel if in_wheel.is_dir() else Path(__file__).parents[2]  # an editable install


def published() -> Edition:
    return Edition(own_book() or packaged_book())


def build_folder() -> Path:
    return (own_book() or Path.cwd()) / "_build"


def last_run(profile: str) -> Edition:
    check_profile(profile)
    return Edition(build_folder() / profile)


def copy_sources(source: Path, target: Path) -> None:
    litter = shutil.ignore_patterns("__pycache__", ".*")
    target.mkdir(parents=True, exist_ok=True)
    for part in PARTS:
        if (source / part).is_dir():
            shutil.copytree(source / part, target / part, ignore=litter)
        else:
            shutil.copyfile(source / part, target / part)


def new_book(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} already exists and is not an empty folder: choose another")
    copy_sources(packaged_book(), folder)
