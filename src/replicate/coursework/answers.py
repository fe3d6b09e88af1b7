"""Finding a student's written answers, with the figures that they speak of."""

import base64
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypedDict

from replicate.coursework.masters import Assignment
from replicate.coursework.notebooks import Cell, Notebook, plain

BEGIN, END = "<!-- BEGIN QUESTION -->", "<!-- END QUESTION -->"
UNANSWERED = "_Type your answer here, replacing this text._"
MOST_TEXT, MOST_PICTURES = 20_000, 12  # of each cell and output; of each answer


class Answer(TypedDict):
    digest: str  # of what the student typed
    parts: list[tuple[str, str]]  # "text", "code", "output" or a picture's MIME type, with content


def written_answers(notebook: Notebook, assignment: Assignment) -> dict[str, Answer]:
    """An answer runs from its question's text to the next text that the handout gave."""
    cells, answers = notebook.all_cells, {}
    given = {plain(c.source) for c in assignment.handout.cells if c.cell_type == "markdown"}
    starts = {q: _place(cells, assignment.questions[q].prompt) for q in assignment.written}

    def is_border(place: int) -> bool:
        text = cells[place].code
        is_given = cells[place].is_text and plain(text) in given - {"", plain(UNANSWERED)}
        is_check = text.startswith("grader.")
        return is_given or is_check or BEGIN in text or END in text or place in starts.values()

    for question, start in starts.items():
        if start is None:
            lost = "This question's text is not in the notebook. Open the file to find the answer."
            answers[question] = Answer(digest=_digest(cells), parts=[("output", lost)])
            continue
        prompt = assignment.questions[question].prompt
        end = next(filter(is_border, range(start + len(prompt), len(cells))), len(cells))
        before = next(filter(is_border, range(start - 1, -1, -1)), -1)
        own = [cell for cell in cells[start:end] if plain(cell.code) not in given]
        parts = [part for cell in cells[before + 1 : start] for part in _shown(cell)]
        for cell in own:
            parts += [("text" if cell.is_text else "code", cell.code[:MOST_TEXT]), *_shown(cell)]
        pictures = [place for place, (kind, _) in enumerate(parts) if "/" in kind]
        for place in pictures[MOST_PICTURES:]:
            parts[place] = ("output", "Another picture is in the notebook.")
        answers[question] = Answer(digest=_digest(own), parts=parts)
    return answers


def _place(cells: list[Cell], prompt: list[str]) -> int | None:
    opening = plain("".join(prompt[:1]))[:60]
    return next(
        (n for n, cell in enumerate(cells) if opening and opening in plain(cell.code)), None
    )


def _digest(cells: list[Cell]) -> str:
    text = plain("".join(cell.code for cell in cells))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _shown(cell: Cell) -> Iterator[tuple[str, str]]:
    """Only plain text and pictures of pixels: HTML and SVG can hold scripts."""
    output: Any
    for output in cell.shown if isinstance(cell.shown, list) else []:
        with suppress(AttributeError, TypeError, ValueError):  # the file may hold anything
            data = output.get("data", {})
            if kind := next((k for k in ("image/png", "image/jpeg") if k in data), None):
                yield kind, base64.b64encode(base64.b64decode("".join(data[kind]))).decode()
            elif text := output.get("text") or data.get("text/plain") or output.get("evalue"):
                yield "output", re.sub(r"\x1b\[[\d;]*m", "", "".join(text))[:MOST_TEXT]
