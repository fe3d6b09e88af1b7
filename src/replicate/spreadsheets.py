"""Writing CSV files that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def write_rows(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows(
            [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        )


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if re.match(r"\s*[=+@]|\s*-(?!\d+$)|[\t\r]", cell) else cell
