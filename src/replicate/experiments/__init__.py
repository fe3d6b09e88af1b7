"""One module per chapter. ``docs/contributing.md`` says what such a module provides.

Importing this package is cheap: PyTorch loads only when a chapter's module does.
"""

from importlib import import_module
from types import ModuleType

__all__: list[str] = []

PROFILES = ("quick", "cpu", "gpu")
CHAPTERS = {  # the module's name, and the notebook's
    "springs": "01_springs",
    "mnist": "02_mnist",
    "shifts": "03_shifts",
    "norb": "04_norb",
    "infonce": "05_infonce",
    "stl10": "06_stl10",
    "negatives": "07_negatives",
    "many_views": "08_many_views",
    "which_views": "09_which_views",
    "your_data": "10_your_data",
    "simclr": "11_simclr",
}


def find_chapter(text: str) -> str:
    """The chapter that a name, a number or a notebook's path stands for."""
    wanted = text.replace("\\", "/").split("/")[-1].removesuffix(".ipynb")
    for name, notebook in CHAPTERS.items():
        if wanted in (name, notebook) or wanted.zfill(2) == notebook[:2]:
            return name
    raise ValueError(f"unknown chapter {text!r}: choose from {', '.join(CHAPTERS)}")


def check_profile(profile: str) -> None:
    if profile not in PROFILES:
        raise ValueError(f"unknown profile {profile!r}: choose from {', '.join(PROFILES)}")


def experiment(chapter: str) -> ModuleType:
    return import_module(f"replicate.experiments.{find_chapter(chapter)}")
