"""Choosing a reader for each input, and lining several inputs up."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

from replicate.estimators.readers.arrays import read_array
from replicate.estimators.readers.pictures import read_pictures
from replicate.estimators.readers.samples import Samples, TableForm
from replicate.estimators.readers.tables import read_table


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
    position if they have none in common.
    """
    if len({len(samples.values) for samples in inputs}) > 1:
        lengths = ", ".join(f"{samples.path} has {len(samples.values):,}" for samples in inputs)
        raise ValueError(f"the views must have the same number of samples: {lengths}")
    named = [samples for samples in inputs if samples.names]
    return [_in_order_of(named[0], s) if s.names and s is not named[0] else s for s in inputs]


def spellings(names: list[str], pictures: bool) -> list[list[str]]:
    """The ids as they are, and then in ever looser forms by which another file may know them."""
    loose = [name.casefold() for name in names]
    if not pictures:
        return [names, loose]
    stems = [_stem(name) for name in loose]
    one_top = len({stem.split("/")[0] for stem in stems}) == 1  # as when a folder is zipped
    inner = [stem.split("/", 1)[-1] for stem in stems] if one_top else stems
    return [names, stems, inner, [stem.rsplit("/", 1)[-1] for stem in stems]]


def _in_order_of(first: Samples, other: Samples) -> Samples:
    pictures = first.are_pictures or other.are_pictures
    forms = list(zip(*(spellings(s.ids, pictures) for s in (first, other)), strict=True))
    for wanted, own in forms:
        if wanted == own:
            return other
        if set(wanted) == set(own):
            if len(set(own)) < len(own):
                raise ValueError(f"{other.path} repeats an id: put it in the order of {first.path}")
            row_of = {name: row for row, name in enumerate(own)}
            rows = [row_of[name] for name in wanted]
            return replace(other, values=other.values[rows], names=[other.ids[r] for r in rows])
    wanted, own = forms[-1]
    if set(wanted) & set(own):
        missing = min(set(wanted) ^ set(own))
        has, lacks = (first, other) if missing in wanted else (other, first)
        raise ValueError(f"{missing!r} is in {has.path}, but not in {lacks.path}")
    note = f"no id is also in {first.path}, so the samples are matched by position"
    return replace(other, notes=[*other.notes, note])


def _stem(name: str) -> str:
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix[1:2].isalpha() else name
