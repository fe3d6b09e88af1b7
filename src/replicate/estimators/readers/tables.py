"""CSV files, as spreadsheets save them. Rows in messages count as a spreadsheet's do."""

import csv
import re
from collections.abc import Collection
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd

from replicate.estimators.readers.samples import Samples, TableForm, check_size

MOST_BYTES = 10**9
ID_NAME = re.compile(r"(?i:(.*[ _-])?id)|.*[a-z]I[dD]|Unnamed: 0|")  # id, sample_id, sampleId


def read_cells(path: Path) -> tuple[pd.DataFrame, str]:
    """Every row that is not empty, as text, indexed by its row number; and the delimiter."""
    if (size := path.stat().st_size) > MOST_BYTES:
        raise ValueError(f"{path} has {size:,} bytes, and the limit is {MOST_BYTES:,}: use .npy")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from error
    check_size(path, text.count("\n") - 1)
    if "\0" in text or not (first := re.search(r"^.*[^\s,;].*$", text, re.MULTILINE)):
        raise ValueError(f"{path} is empty, or is not UTF-8 text")
    delimiter = _delimiter(first[0][:10_000])
    reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = {n: row for n, row in enumerate(reader, 1) if any(map(str.strip, row))}
    except csv.Error as error:
        raise ValueError(f"{path}, line {reader.line_num}: {error}") from error
    width = len(next(iter(rows.values()), []))
    for number, row in rows.items():
        if any(map(str.strip, row[width:])):
            raise ValueError(
                f"{path}, row {number}, column {len(row)}: the first row has only {width} columns. "
                "Remove any title above the header, and use semicolons with decimal commas"
            )
        rows[number] = [cell.strip() for cell in row[:width]] + [""] * (width - len(row))
    cells = pd.DataFrame(list(rows.values()), list(rows), dtype=object)
    return cells.loc[:, (cells != "").any()], delimiter


def read_table(
    path: Path,
    form: TableForm | None = None,
    id_column: str | None = None,
    group_column: str | None = None,
    ignored: Collection[str] = (),
) -> Samples:
    """As numbers: the columns of ``form``, or by default all that have no other use."""
    cells, delimiter = read_cells(path)
    table = _under_header(path, cells)
    columns, likely_id = form or (None, None)
    for name in (*(columns or ()), *filter(None, (id_column, group_column))):
        if name not in table:
            raise ValueError(f"{path} has no column {name!r}: it has {_listed(table.columns)}")
    if id_column is None:
        id_column = _find_id(path, table, {*(columns or ()), *ignored, group_column}, likely_id)
    if columns is None:
        columns = [name for name in table if name not in {id_column, group_column, *ignored}]
    if not columns:
        raise ValueError(f"{path} has no column of numbers")
    values = _numbers(path, table[columns], decimal_commas=delimiter == ";")
    named = "row number" if id_column is None else f"column {id_column!r}"
    note = f"{len(table):,} row(s), named by {named}, with the columns {_listed(columns)}"
    names, groups = (_labels(path, table, name) for name in (id_column, group_column))
    left_out = [name for name in ignored if name in table]
    return Samples(
        path, values, names, TableForm(columns, id_column), groups, left_out, notes=[note]
    )


def _delimiter(header: str) -> str:
    """From the header alone, which has no decimal commas."""
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ","]
    if not set(header) & set(sniffer.preferred):
        return ","  # one column
    return sniffer.sniff(header, "\t;,").delimiter


def _under_header(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    if len(cells) < 2:
        raise ValueError(f"{path} needs a header row and at least one row under it")
    header, row = cells.iloc[0], cells.index[0]
    numbers = pd.to_numeric(header.str.replace(",", "."), errors="coerce")
    counted = [name for name in header if name] == [str(n) for n in range((header != "").sum())]
    if not counted and (numbers.notna().all() or (numbers.dropna() % 1 != 0).any()):
        raise ValueError(
            f"{path}, row {row}, column {numbers.first_valid_index() + 1}: this looks like data. "
            "The first row must name the columns, with words"
        )
    for place, name in header[header.duplicated() | (header == "")].items():
        if name or place != header.index[0]:
            unnamed = "the column has no name. Name it, and remove any title above the header"
            fault = f"{name!r} names two columns" if name else unnamed
            raise ValueError(f"{path}, row {row}, column {place + 1}: {fault}")
    return cells.iloc[1:].set_axis(list(header), axis=1)


def _find_id(
    path: Path, table: pd.DataFrame, taken: set[str | None], likely: str | None
) -> str | None:
    """A column that is named like an id, or else the first whose cells are all different words."""
    free = [name for name in table if name not in taken]
    if likely in free:
        return likely
    named = [n for n in free if n.lower() == "id"] or list(filter(ID_NAME.fullmatch, free))
    if len(named) > 1:
        raise ValueError(
            f"{path}: the columns {named[0]!r} and {named[1]!r} both look like ids. "
            "Give one to --id, and the other to --ignore or --group"
        )
    wordy = (n for n in free if not table[n].str.match(r"\W*\d|$").any() and table[n].is_unique)
    return named[0] if named else next(wordy, None)


def _labels(path: Path, table: pd.DataFrame, name: str | None) -> list[str] | None:
    if name is None:
        return None
    if (empty := table[name] == "").any():
        raise ValueError(f"{path}, row {empty.idxmax()}, column {name!r}: the cell is empty")
    return table[name].tolist()


def _numbers(path: Path, table: pd.DataFrame, decimal_commas: bool) -> np.ndarray:
    def refuse(name: str, wrong: pd.Series, fault: str) -> None:
        if wrong.any():
            row = wrong.idxmax()
            raise ValueError(
                f"{path}, row {row}, column {name!r}: {table[name][row][:40]!r} {fault}"
            )

    commas = decimal_commas and any("," in "".join(table[name]) for name in table)
    values = np.empty(table.shape)
    for place, name in enumerate(table):
        text = table[name]
        if commas:
            ambiguous = "has a point where other numbers have a decimal comma, so it is ambiguous"
            refuse(name, text.str.fullmatch(r"[-+\d,]*\.[\d.,]*").astype(bool), ambiguous)
            text = text.str.replace(",", ".")
        numbers = pd.to_numeric(text, errors="coerce").astype(float)
        refuse(
            name,
            ~np.isfinite(numbers),
            "is not a finite number: mend it, or give the column to --id, --group or --ignore",
        )
        values[:, place] = numbers
    return values


def _listed(names: Collection[str]) -> str:
    return ", ".join(list(names)[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")
