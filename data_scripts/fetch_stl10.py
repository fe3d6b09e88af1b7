"""Fetch STL-10 (2.6 GB) with its unlabelled images. The converted copy is about as large."""

import tarfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from fetching import Download, fetch, parser_for
from image_zip import write_image_zip
from tqdm import tqdm

from replicate.datasets.stl10 import CLASSES, FILE, has_unlabelled, load_stl10
from replicate.folders import data_folder

SOURCES = [
    Download(
        "stl10_binary.tar.gz",
        "f31fd99273a1acb8609c8db427cebb1de3f71de77758cdc0e22956e1289b9866",
        ("http://ai.stanford.edu/~acoates/stl10/",),
    )
]
IMAGE_BYTES = 3 * 96 * 96
SPLITS = ("train", "test", "unlabeled")


def convert(downloads: list[Path], splits: Sequence[str] = SPLITS) -> None:
    """One pass through the archive, with one picture in memory at a time."""
    names: dict[str, list[str]] = {split: [] for split in SPLITS}
    labels: dict[str, list[str]] = {}

    def pictures() -> Iterator[tuple[str, np.ndarray]]:
        with tarfile.open(downloads[0], "r:gz") as archive:
            for member in archive:
                split, _, kind = Path(member.name).name.partition("_")
                if split not in splits or (file := archive.extractfile(member)) is None:
                    continue
                if kind == "y.bin":
                    labels[split] = [CLASSES[number - 1] for number in file.read()]
                elif kind == "X.bin":
                    for row in tqdm(range(member.size // IMAGE_BYTES), split, disable=None):
                        names[split].append(f"{split}/{row:06}.png")
                        columns = np.frombuffer(file.read(IMAGE_BYTES), np.uint8)  # column-major
                        yield names[split][-1], columns.reshape(3, 96, 96).transpose(2, 1, 0)

    def table() -> pd.DataFrame:
        parts = [{"file_name": names[s], "split": s, "label": labels.get(s)} for s in SPLITS]
        return pd.concat(map(pd.DataFrame, parts))

    write_image_zip(data_folder() / FILE, pictures(), table)


def left_out_unlabelled() -> bool:
    """Whether the copy is this script's own, without them. Any other copy is left alone."""
    with suppress(ValueError):  # which `fetch` goes on to report
        return not has_unlabelled() and load_stl10().origin == "official"
    return False


def main(argv: Sequence[str] | None = None) -> int:
    parser, less = parser_for(__doc__), "leave out the images that only the gpu profile uses"
    parser.add_argument("--labelled-only", action="store_true", help=less)
    arguments = parser.parse_args(argv)
    splits = SPLITS[:2] if arguments.labelled_only else SPLITS
    arguments.force |= not arguments.labelled_only and left_out_unlabelled()
    return fetch(arguments, SOURCES, [FILE], partial(convert, splits=splits), load_stl10)


if __name__ == "__main__":
    raise SystemExit(main())
