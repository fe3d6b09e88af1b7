"""The chapters of a book: each numbered notebook in its folder that has a module of that name.

Importing this module is cheap: PyTorch loads only when a chapter's module does.
"""

import sys
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType

from replicate.errors import InputError
from replicate.folders import PACKAGE, current_book, digest_of_sources, own_book

PROFILES = ("quick", "cpu", "gpu")
# No chapter imports these, as the floors in pyproject.toml ensure, so they change no result.
PRESENTATION = ("cli", "coursework", "plots", "publishing", "directives", "claims", "_sources")


def chapters() -> dict[str, str]:
    """Return each chapter's name with that of its notebook, such as "norb": "04_norb", in order."""
    own_names = {module.stem for module in own_modules()}
    found: dict[str, str] = {}
    for path in sorted(current_book().glob("notebooks/[0-9][0-9]_*.ipynb")):
        name = path.stem[3:]
        if name in own_names and is_in_library(name):
            raise InputError(
                f"the chapter name {name} is already used by the library: "
                f"rename experiments/{name}.py and its notebook"
            )
        if name in own_names or is_in_library(name):
            _check_unused(path.stem, found)
            found[name] = path.stem
    return found


def _check_unused(notebook: str, others: dict[str, str]) -> None:
    number, name = notebook.split("_", 1)
    for other_name, other in others.items():
        if other.startswith(number):
            raise InputError(
                f"chapter number {number} is used by both {other} and {notebook}: renumber yours"
            )
        if other_name == name:
            raise InputError(
                f"the chapter name {name} is used by both {other} and {notebook}: rename yours"
            )


def is_in_library(chapter: str) -> bool:
    """Say whether the chapter's module is the library's, and not one that a reader added."""
    folder = PACKAGE / "experiments"
    return (folder / f"{chapter}.py").is_file() or (folder / chapter / "__init__.py").is_file()


def own_chapters() -> dict[str, str]:
    """Return the chapters that a reader has added to their copy."""
    return {name: notebook for name, notebook in chapters().items() if not is_in_library(name)}


def own_modules() -> list[Path]:
    """Return the files in the book's own ``experiments`` folder, and make them importable."""
    book = own_book()
    if book is None:
        return []
    paths = sorted(book.glob("experiments/**/[!.]*.py"))
    if paths and str(book) not in sys.path:
        sys.path.append(str(book))
    return paths


def find_chapter(text: str) -> str:
    """Return the chapter that a name, a number or a notebook's path stands for."""
    wanted = file_stem(text)
    for name, notebook in chapters().items():
        if wanted in (name, notebook) or wanted.zfill(2) == notebook[:2]:
            return name
    raise InputError(
        f"unknown chapter {text!r}: choose from {', '.join(chapters())}. "
        "One of your own needs experiments/NAME.py and notebooks/NN_NAME.ipynb"
    )


def file_stem(text: str) -> str:
    """Return the text without any folder before it, or ".ipynb" after it."""
    file_name = text.replace("\\", "/").split("/")[-1]
    return file_name.removesuffix(".ipynb")


def check_profile(profile: str) -> None:
    if profile not in PROFILES:
        raise InputError(f"unknown profile {profile!r}: choose from {', '.join(PROFILES)}")


def experiment(chapter: str) -> ModuleType:
    """Import the chapter's module."""
    name = find_chapter(chapter)
    if is_in_library(name):
        return import_module(f"replicate.experiments.{name}")
    try:
        module = import_module(f"experiments.{name}")
    except Exception as error:  # a reader's code can raise anything
        place = _failing_line(error, f"{name}.py")
        raise InputError(f"experiments/{name}.py does not import{place}: {error!r}") from error
    settings = getattr(module, "SETTINGS", {})
    has_settings = all(hasattr(settings.get(profile), "seeds") for profile in PROFILES)
    if not (has_settings and hasattr(module, "measure")):
        raise InputError(
            f"experiments/{name}.py needs measure(run, seed), and SETTINGS with a dataclass "
            f"that has `seeds` for each of {', '.join(PROFILES)}"
        )
    return module


def _failing_line(error: Exception, file_name: str) -> str:
    for frame in traceback.extract_tb(error.__traceback__):
        if Path(frame.filename).name == file_name:
            return f" at line {frame.lineno}"
    return ""


def source_digest(chapter: str | None = None) -> str:
    """Return a hash of all the source that the chapter could run, or that any chapter could."""
    paths = [
        path
        for path in PACKAGE.rglob("*.py")
        if path.relative_to(PACKAGE).parts[0] not in PRESENTATION
    ]
    if chapter is None or not is_in_library(chapter):
        paths += own_modules()
    return digest_of_sources(paths)
