"""Finding a data set's files, and saying where its arrays came from."""

import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from replicate.datasets.array_cache import Arrays, decode_once
from replicate.datasets.downloads import DownloadError
from replicate.datasets.origins import file_digest, is_official
from replicate.datasets.sources import Source, fetch, files_of, missing_files
from replicate.errors import InputError
from replicate.folders import data_folder

HeldOut = Literal["test", "validation"]
# What reading a damaged file can raise.
DAMAGE = (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Dataset:
    """Named arrays with a row per sample, and where they came from.

    Attributes:
        name: The data set's name, such as "mnist".
        origin: "official", "compact copy" or "stand-in".
        checksum: The SHA-256 of the decoded arrays, so it does not depend on how the files were
            packed.
        arrays: The columns, by name. Each loader says which it gives.
    """

    name: str
    origin: str
    checksum: str
    arrays: Arrays

    def __getitem__(self, column: str) -> np.ndarray:
        return self.arrays[column]


def load_files(
    name: str,
    sources: Sequence[Source],
    decode: Callable[..., Arrays],
    *options: Any,
    force: bool = False,
) -> Dataset:
    """Read a real data set. Fetch it first if it is missing, or if ``force`` is set.

    Nothing stands in for one that cannot be fetched, and nothing replaces one that is damaged.
    """
    script = f"python data_scripts/fetch_{name}.py"
    _fetch_or_explain(sources, script, force)
    files = files_of(sources)
    paths = [data_folder() / file for file in files]

    def decode_or_explain() -> Arrays:
        try:
            return decode(paths, *options)
        except DAMAGE as error:
            raise InputError(
                f"the {name} data in {data_folder()} are damaged or incomplete ({error}): "
                f"run `{script} --force` in the book's folder"
            ) from error

    digests = [file_digest(path) for path in paths]
    checksum, arrays = decode_once(name, [repr(options), *digests], decode_or_explain)
    official = all(map(is_official, files, digests))
    return Dataset(name, "official" if official else "compact copy", checksum, arrays)


def _fetch_or_explain(sources: Sequence[Source], script: str, force: bool) -> None:
    try:
        fetch(sources, force=force)
        return
    except DownloadError as error:
        cause = f"we {error}"
        remedy = f"try again, or run `{script} --mirror URL` in the book's folder"
    except OSError as error:
        cause = f"we could not save it ({error})"
        remedy = "point REPLICATE_DATA at a folder that you can write to, and that has room"
    missing = missing_files(sources)
    lacking = data_folder() / missing[0] if missing else sources[0].title
    raise InputError(
        f"{lacking} is missing, and {cause}. To use the stand-ins, set "
        '`profile = "quick"` in the notebook\'s first cell, or give `--profile quick` on the '
        f"command line. For the real data, {remedy}"
    )


def load_stand_in(name: str, make: Callable[[], Arrays]) -> Dataset:
    """Make a stand-in, which needs no files."""
    checksum, arrays = decode_once(name, [make.__name__], make)
    return Dataset(name, "stand-in", checksum, arrays)


def read_metadata(archive: zipfile.ZipFile, columns: list[str]) -> pd.DataFrame:
    """Read these columns of a zip's ``metadata.csv``, as text, without empty rows."""
    table = pd.read_csv(archive.open("metadata.csv"), dtype=str, skipinitialspace=True)
    missing = [column for column in columns if column not in table]
    if missing:
        raise InputError(f"metadata.csv needs a comma-separated header with {', '.join(missing)}")
    table = table[columns].dropna(how="all").fillna("")
    if table.empty:
        raise InputError("metadata.csv has no rows")
    return table


def check_held_out(held_out: str) -> None:
    if held_out not in get_args(HeldOut):
        raise InputError(f"held_out must be 'test' or 'validation', got {held_out!r}")
