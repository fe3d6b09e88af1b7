"""The airplanes of small NORB (LeCun, Huang and Bottou 2004)."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from PIL import Image

from replicate.datasets.storage import Arrays, Dataset, HeldOut, load_files, read_metadata
from replicate.views.grey import standardised

FILE = "norb-airplanes.zip"
POSES = {"azimuth": range(0, 360, 20), "elevation": range(30, 75, 5), "lighting": range(6)}


@dataclass(frozen=True)
class Poses:
    images: np.ndarray  # (n, 48, 48)
    azimuth: np.ndarray
    elevation: np.ndarray
    lighting: np.ndarray

    @property
    def pose(self) -> np.ndarray:
        return 1000 * self.azimuth + self.elevation


def load_norb() -> Dataset:
    """Columns: ``images`` (n, 96, 96) as bytes, ``instance``, ``azimuth`` and ``elevation`` in
    degrees, and ``lighting``. Rows are sorted by those four, whatever the order of the files.
    """
    return load_files("norb", [FILE], decode_norb)


def split_poses(
    norb: Dataset, airplane: int, count: int, held_out: HeldOut, seed: int, whole: bool = False
) -> tuple[Poses, Poses]:
    """Split one airplane's images. Validation images are the last fifth of the training ones.

    With ``whole``, the lightings of a pose stay together, so the held-out poses are new.
    """
    random, rows = np.random.default_rng(seed), np.flatnonzero(norb["instance"] == airplane)
    if not 200 <= count <= len(rows) - 200:
        raise ValueError(
            f"airplane {airplane} has {len(rows)} images and training_images is {count}: "
            "training and test need 200 each"
        )
    group = len(POSES["lighting"]) if whole else 1
    rows = random.permutation(rows.reshape(-1, group)).ravel()
    cut, end = (count, len(rows)) if held_out == "test" else (count * 4 // 5, count)
    train, held = (
        Poses(standardised(norb["images"][part]), *(np.asarray(norb[name][part]) for name in POSES))
        for part in np.split(rows[: end - end % group], [cut - cut % group])
    )
    return train, held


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
