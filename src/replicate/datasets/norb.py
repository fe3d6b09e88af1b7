"""The airplanes of small NORB (LeCun, Huang and Bottou 2004)."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from PIL import Image

from replicate.datasets.storage import Arrays, Dataset, load_files, read_metadata

FILE = "norb-airplanes.zip"
POSES = {"azimuth": range(0, 360, 20), "elevation": range(30, 75, 5), "lighting": range(6)}


@dataclass(frozen=True)
class Poses:
    images: np.ndarray  # (n, 48, 48)
    azimuth: np.ndarray
    elevation: np.ndarray
    lighting: np.ndarray


def load_norb() -> Dataset:
    """Columns: ``images`` (n, 96, 96) as bytes, ``instance``, ``azimuth`` and ``elevation`` in
    degrees, and ``lighting``. Rows are sorted by those four, whatever the order of the files.
    """
    return load_files("norb", [FILE], decode_norb)


def decode_norb(paths: list[Path]) -> Arrays:
    columns = ["instance", *POSES]
    with ZipFile(paths[0]) as archive:
        table = read_metadata(archive, ["file_name", *columns])
        table = table.astype(dict.fromkeys(columns, "int64")).sort_values(columns)
        images = [Image.open(archive.open(name)).convert("L") for name in table["file_name"]]
    for column, allowed in POSES.items():
        if not table[column].isin(allowed).all():
            raise ValueError(f"metadata.csv has a value of {column} outside {list(allowed)}")
    if table.duplicated(columns).any():
        raise ValueError("metadata.csv lists a pose twice")
    if {image.size for image in images} != {(96, 96)}:
        raise ValueError("the pictures must be 96x96")
    return {"images": np.array(images), **{name: table[name].to_numpy() for name in columns}}
