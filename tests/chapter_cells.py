"""Executing the cells in which a reader builds a method, with or without edits."""

import ast
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import nbformat
import pytest
from IPython.display import Markdown
from matplotlib.figure import Figure

from replicate import notebook, probes
from replicate.datasets import stl10_stand_in
from replicate.plots.style import as_png
from replicate.runs.editions import Edition

BOOK = Edition(Path(__file__).parents[1])
FEW_PHOTOGRAPHS = {"dataset": "chapter_cells:few_photographs"}
NARROW = {"width": 4, "batch": 32}
SHORTER = {
    "springs": {"ring_steps": 200, "steps": 15},
    "mnist": {"train_each": 150, "steps": 30},
    "shifts": {"train_each": 120, "steps": 60},
    "norb": {"steps": 30, "starts": 1},
    "infonce": {"steps": 30},
    "stl10": FEW_PHOTOGRAPHS | {"short_steps": 10, "width": 4, "stored_size": 16},
    "negatives": FEW_PHOTOGRAPHS | NARROW | {"steps": 25, "stored_size": 16},
    "many_views": {"factor_steps": 10, "room_steps": 3, "probe_steps": 10},
    "which_views": FEW_PHOTOGRAPHS | {"steps": 3, "size": 16, "batch": 8},
    "simclr": FEW_PHOTOGRAPHS | NARROW | {"steps": 10},
    "scale": FEW_PHOTOGRAPHS | NARROW | {"own_steps": 10, "stored_size": 16},
    "collapse": FEW_PHOTOGRAPHS | NARROW | {"own_steps": 5, "stored_size": 16},
}


def few_photographs(profile):
    dataset = stl10_stand_in()
    return replace(dataset, arrays={name: rows[::5] for name, rows in dataset.arrays.items()})


class Executed(NamedTuple):
    names: dict
    figures: dict  # by caption
    texts: list  # the Markdown that the cells show

    def scores(self, column):
        """Return a column of the table of the reader's own run, by row, as the reader sees it."""
        (table,) = [text for text in self.texts if text.startswith("| This one run")]
        header, _, *rows = (re.split(r"\s*\|\s*", line)[1:-1] for line in table.splitlines())
        place = header.index(column)
        return {row[0]: float(re.sub("[%°,]", "", row[place])) for row in rows}

    def picture(self, words):
        """Return the PNG of the one figure whose caption has these words."""
        (caption,) = [caption for caption in self.figures if words in caption]
        return drawn_once(self.figures[caption])


drawn_once = cache(as_png)  # a second drawing can move the layout


def cells_of(chapter):
    return nbformat.read(BOOK.notebook(chapter), 4).cells


def run_cell(source, names):
    """Execute a cell, and return what Jupyter would show of it."""
    shown = []
    *body, last = ast.parse(source).body
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(notebook, "display", lambda value, **_: shown.append(value))
        patch.setattr(probes, "INVERSE_PENALTIES", [0.01])  # for speed
        exec(compile(ast.Module(body, []), "cell", "exec"), names)
        if isinstance(last, ast.Expr):
            shown.append(eval(ast.unparse(last), names))
        else:
            exec(ast.unparse(last), names)
    return shown


def run_cells(chapter, edits=None, changes=None):
    """Execute a chapter as ``run_quick`` does, but with its trainings cut very short."""
    return run_quick(chapter, edits, SHORTER[chapter] | (changes or {}))


def run_quick(chapter, edits=None, changes=None):
    """Execute a chapter up to its evidence. Each edit goes into the first cell that it fits."""
    names = {}
    figures = {}
    texts = []
    unused = dict(edits or {})
    for cell in cells_of(chapter):
        if "## The evidence" in cell.source:
            break
        if cell.cell_type != "code":
            continue
        source = cell.source
        if "tags" not in cell.metadata:  # a cell that the reader sees
            for old in list(unused):
                if old in source:
                    source = source.replace(old, unused.pop(old))
        for value in run_cell(source, names):
            if isinstance(value, Figure):
                figures[cell.metadata.mystnb.figure.caption] = value
            elif isinstance(value, Markdown):
                texts.append(value.data)
        if "parameters" in cell.metadata.get("tags", []):
            names["profile"] = "quick"
            names["device"] = "cpu"
            names["changes"] = changes or {}
    assert not unused
    return Executed(names, figures, texts)


as_written = cache(run_cells)
