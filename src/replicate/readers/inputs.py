"""Choosing a reader for each input, and lining several inputs up."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

from replicate.readers.arrays import read_array
from replicate.readers.pictures import read_pictures
from replicate.readers.samples import Samples, TableForm
from replicate.readers.tables import read_table


def read_input(
    path: Path,
    *,
    shape: tuple[int, ...] | None = None,
    table: TableForm | None = None,
    id_column: str | None = None,
    group_column: str | None = None,
    ignored: Collection[str] = (),
) -> Samples:
    """Read by the file's ending. ``shape`` and ``table`` are what a fitted model expects."""
    ending = path.suffix.lower()
    if not path.exists():
        raise ValueError(f"there is no file or folder {path}")
    if path.is_dir() or ending == ".zip":
        if shape and (len(shape) == 1 or shape[2:] not in ((), (3,))):
            raise ValueError(f"{path} holds pictures, but the model reads samples of shape {shape}")
        return read_pictures(path, shape)
    if ending == ".npy":
        return read_array(path)
    if ending in (".csv", ".tsv", ".txt"):
        return read_table(path, table, id_column, group_column, ignored)
    raise ValueError(f"cannot read {path}: give a folder or .zip of pictures, a .csv or a .npy")


def aligned(inputs: list[Samples]) -> list[Samples]:
    """Every input in one order. Inputs that have the same ids are matched by them, and by
    position if they have none in common. A picture's id is its name, less the ending.
    """
    if len({len(samples.values) for samples in inputs}) > 1:
        lengths = ", ".join(f"{samples.path} has {len(samples.values):,}" for samples in inputs)
        raise ValueError(f"the views must have the same number of samples: {lengths}")
    named = [samples for samples in inputs if samples.names]
    return [_in_order_of(named[0], s) if s.names and s is not named[0] else s for s in inputs]


def _in_order_of(first: Samples, other: Samples) -> Samples:
    pictures = first.are_pictures or other.are_pictures
    wanted, own = ([_stem(n) if pictures else n for n in s.ids] for s in (first, other))
    if wanted == own:
        return other
    if not set(wanted) & set(own):
        note = f"no id is also in {first.path}, so the samples are matched by position"
        return replace(other, notes=[*other.notes, note])
    if missing := set(wanted) ^ set(own):
        raise ValueError(f"{min(missing)!r} is in only one of {first.path} and {other.path}")
    if len(set(own)) < len(own):
        raise ValueError(f"{other.path} repeats an id, so put it in the order of {first.path}")
    row_of = {name: row for row, name in enumerate(own)}
    rows = [row_of[name] for name in wanted]
    return replace(other, values=other.values[rows], names=[other.ids[row] for row in rows])


def _stem(name: str) -> str:
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix[1:2].isalpha() else name
