"""Reading a handed-in notebook, and saving what can be saved of a damaged one."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Cell(NamedTuple):
    number: int  # counted from 1, text cells included
    code: str  # or its text
    is_experiment: bool = False
    is_text: bool = False
    shown: Any = ()  # its outputs, or the pictures pasted into it, as the file has them


@dataclass
class Notebook:
    file: str
    all_cells: list[Cell] = field(default_factory=list)
    claimed: Any = None  # the assignment that its metadata names
    version: Any = None  # of the master that it was handed out from
    problems: list[str] = field(default_factory=list)

    @property
    def cells(self) -> list[Cell]:
        return [cell for cell in self.all_cells if not cell.is_text]


def read_notebook(name: str, content: bytes) -> Notebook:
    text, notebook = content.decode("utf-8-sig", errors="replace"), Notebook(name)
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError):
        stored = {"cells": list(_whole_cells(text))}
        whole = len(stored["cells"])
        notebook.problems.append(f"cut off or damaged: {whole} whole cells were recovered")
    with suppress(KeyError, TypeError):
        notebook.claimed = stored["metadata"]["otter"]["assignment_name"]
    with suppress(KeyError, TypeError):
        notebook.version = stored["metadata"]["replicate"]["version"]
    listed = stored.get("cells") if isinstance(stored, dict) else None
    for number, cell in enumerate(listed if isinstance(listed, list) else [], 1):
        try:
            tags, source = cell.get("metadata", {}).get("tags", []), "".join(cell["source"])
            is_experiment = "otter_ignore" in tags or source.lstrip().startswith("# Experiment")
            pasted = [{"data": data} for data in (cell.get("attachments") or {}).values()]
            is_text, shown = cell["cell_type"] != "code", cell.get("outputs") or pasted
            notebook.all_cells.append(Cell(number, source, is_experiment, is_text, shown))
        except (AttributeError, KeyError, TypeError):
            notebook.problems.append(f"cell {number} is damaged")
    if not notebook.cells and not notebook.problems:
        notebook.problems.append("it has no code cell")
    return notebook


def plain(text: str) -> str:
    """Without the spaces and line breaks, which editors change."""
    return "".join(text.split())


def _whole_cells(text: str) -> Iterator[Any]:
    """The cells before the place where the JSON breaks."""
    gap = re.search(r'"cells"\s*:\s*\[\s*', text)
    with suppress(ValueError, RecursionError):
        while gap:
            cell, end = json.JSONDecoder().raw_decode(text, gap.end())
            yield cell
            gap = re.compile(r"\s*,\s*").match(text, end)
