"""Finding the notebooks in what a class hands in, and saving what can be saved of each."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

MOST_BYTES = 100_000_000  # of a notebook, or of a zip inside a zip
MOST_UNPACKED = 5 * 10**9  # of one zip
MOST_NESTING = 2  # otter's zips inside a learning platform's
ENDINGS = (".ipynb", ".zip")
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class Cell(NamedTuple):
    number: int  # counted from 1, text cells included
    code: str
    is_experiment: bool = False


@dataclass
class Submission:
    file: str
    cells: list[Cell] = field(default_factory=list)
    claimed: Any = None  # the assignment that its metadata names
    problems: list[str] = field(default_factory=list)


def find_submissions(source: Path, feedback: Path) -> tuple[list[Submission], list[str]]:
    """Every notebook in a folder or zip, and the names of the other files."""
    if not source.exists():
        raise ValueError(f"there is no folder {source}")
    files = {source.name: source}
    if source.is_dir():
        paths = (p for p in sorted(source.rglob("*")) if p.is_file())
        own = (p for p in paths if not p.resolve().is_relative_to(feedback.resolve()))
        files = {n: p for p in own if _is_visible(n := p.relative_to(source).as_posix())}
    found: list[Submission] = []
    for name in filter(_may_hold_notebooks, files):
        try:
            with files[name].open("rb") as file:
                found += _read(name, file, files[name].stat().st_size, nesting=0)
        except OSError as error:
            found.append(Submission(name, problems=[f"cannot be read: {error.strerror}"]))
    if not found:
        raise ValueError(f"{source} has no notebook and no zip")
    others = [name for name in files if not _may_hold_notebooks(name)]
    # A student who handed in only a PDF must not vanish from the gradebook.
    folders = {name.split("/")[0] for name in others if "/" in name}
    for folder in folders - {submission.file.split("/")[0] for submission in found}:
        found.append(Submission(folder, problems=["the folder has no notebook"]))
    return sorted(found, key=lambda submission: submission.file), others


def read_notebook(name: str, content: bytes) -> Submission:
    text, problems = content.decode("utf-8-sig", errors="replace"), []
    try:
        notebook = json.loads(text)
    except (ValueError, RecursionError):
        notebook = {"cells": list(_whole_cells(text))}
        problems = [f"cut off or damaged: {len(notebook['cells'])} whole cells were recovered"]
    claimed, cells = None, []
    with suppress(KeyError, TypeError):
        claimed = notebook["metadata"]["otter"]["assignment_name"]
    listed = notebook.get("cells") if isinstance(notebook, dict) else None
    for number, cell in enumerate(listed if isinstance(listed, list) else [], 1):
        try:
            if cell["cell_type"] == "code":
                tags = cell.get("metadata", {}).get("tags", [])
                code = "".join(cell["source"])
                is_experiment = "otter_ignore" in tags or code.startswith("# Experiment")
                cells.append(Cell(number, code, is_experiment))
        except (AttributeError, KeyError, TypeError):
            problems.append(f"cell {number} is damaged")
    return Submission(name, cells, claimed, problems or ([] if cells else ["it has no code cell"]))


def _read(name: str, file: IO[bytes], size: int, nesting: int) -> list[Submission]:
    is_notebook = name.lower().endswith(".ipynb")
    if (is_notebook or nesting) and size > MOST_BYTES:
        return [Submission(name, problems=[f"{size:,} bytes, and the limit is {MOST_BYTES:,}"])]
    if is_notebook:
        return [read_notebook(name, file.read())]
    if nesting == MOST_NESTING:
        return [Submission(name, problems=["too many zips inside each other"])]
    found: list[Submission] = []
    try:
        with zipfile.ZipFile(BytesIO(file.read()) if nesting else file) as archive:
            if (size := sum(m.file_size for m in archive.infolist())) > MOST_UNPACKED:
                raise ValueError(f"it unpacks to {size:,} bytes, past {MOST_UNPACKED:,}")
            for member in archive.infolist():
                if _is_visible(member.filename) and _may_hold_notebooks(member.filename):
                    found += _read_member(name, archive, member, nesting + 1)
    except ZIP_DAMAGE as error:
        return [Submission(name, problems=[f"the zip cannot be read: {error}"])]
    if len(found) == 1:
        found[0].file = name
    return found or [Submission(name, problems=["the zip has no notebook"])]


def _read_member(
    name: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo, nesting: int
) -> list[Submission]:
    name = f"{name}/{member.filename}"
    try:
        with archive.open(member) as file:
            return _read(name, file, member.file_size, nesting)
    except ZIP_DAMAGE as error:
        return [Submission(name, problems=[f"cannot be unpacked: {error}"])]


def _whole_cells(text: str) -> Iterator[Any]:
    """The cells before the place where the JSON breaks."""
    gap = re.search(r'"cells"\s*:\s*\[\s*', text)
    with suppress(ValueError, RecursionError):
        while gap:
            cell, end = json.JSONDecoder().raw_decode(text, gap.end())
            yield cell
            gap = re.compile(r"\s*,\s*").match(text, end)


def _may_hold_notebooks(name: str) -> bool:
    return name.lower().endswith(ENDINGS)


def _is_visible(name: str) -> bool:
    parts = PurePosixPath(name.replace("\\", "/")).parts
    return not any(part.startswith(".") or part == "__MACOSX" for part in parts)
