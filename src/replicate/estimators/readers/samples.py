"""What every reader returns, and the limits that they share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

MOST_SAMPLES = 2_000_000
MOST_VALUES = 2_500_000_000  # in all the samples together, after pictures are shrunk


class TableForm(NamedTuple):
    columns: list[str]
    id_column: str | None


InputForm = TableForm | Literal["pictures"] | None  # what a model was fitted on; None: an array


@dataclass
class Samples:
    path: Path
    values: np.ndarray
    names: list[str] | None = None  # file names or a table's ids
    table: TableForm | None = None
    groups: list[str] | None = None  # subfolders, or a table's group column
    ignored: list[str] = field(default_factory=list)  # a table's columns that were left out
    are_pictures: bool = False
    notes: list[str] = field(default_factory=list)  # what the user should know of the reading

    @property
    def ids(self) -> list[str]:
        return self.names or [str(row + 1) for row in range(len(self.values))]


def check_size(path: Path, samples: int, values_each: int = 1) -> None:
    if samples > MOST_SAMPLES:
        raise ValueError(f"{path} has {samples:,} samples, and the limit is {MOST_SAMPLES:,}")
    if samples * values_each > MOST_VALUES:
        total = samples * values_each
        raise ValueError(f"{path} has {total:,} values, and the limit is {MOST_VALUES:,}")


def shrunk(size: tuple[int, ...], longest: int) -> tuple[int, int]:
    scale = longest / max(longest, *size)
    return max(1, round(scale * size[0])), max(1, round(scale * size[1]))
