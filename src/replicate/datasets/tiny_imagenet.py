"""Half of Tiny ImageNet (Stanford's CS231n, from ImageNet: Deng et al. 2009): source and reader."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
from PIL import Image

from replicate.datasets.array_cache import Arrays
from replicate.datasets.downloads import Download
from replicate.datasets.sources import Source, copy_unchanged
from replicate.datasets.storage import Dataset, load_files
from replicate.errors import InputError

FILE = "tiny-imagenet-200.zip"
ARCHIVE = Download(
    FILE,
    "6198c8ae015e2b3e007c7841da39ec069199b9aa3bfa943a462022fe5e43c821",
    248_100_043,
    ("https://cs231n.stanford.edu/",),
    keeps_its_name=True,
)
FOLDER = "tiny-imagenet-200"
SIDE = 64
EACH_CLASS = {"train": 500, "val": 50}  # pictures


def load_tiny_imagenet() -> Dataset:
    """Read 100 classes of Tiny ImageNet. The first call downloads all 200 (248 MB).

    The classes are every second one, in the order of their WordNet ids. Columns: ``images``
    (n, 64, 64, 3) as bytes, ``labels`` from 0 to 99, and ``test``, true for the official ``val``.
    """
    return load_files("tiny_imagenet", sources(), _decode)


def sources() -> list[Source]:
    return [Source("Tiny ImageNet", FILE, [ARCHIVE], copy_unchanged)]


def _decode(paths: list[Path]) -> Arrays:
    with ZipFile(paths[0]) as archive:
        table = _pictures(archive)
        images = np.empty((len(table), SIDE, SIDE, 3), np.uint8)
        for row, name in enumerate(table["name"]):
            picture = Image.open(archive.open(name))
            if picture.size != (SIDE, SIDE):
                raise InputError(f"{name} is not {SIDE}x{SIDE}")
            images[row] = np.asarray(picture.convert("RGB"))  # some are grey
    labels = table["label"].to_numpy(np.int64)
    return {"images": images, "labels": labels, "test": table["test"].to_numpy(bool)}


def _pictures(archive: ZipFile) -> pd.DataFrame:
    """List the pictures of our classes, in an order that does not depend on the archive's own."""
    all_classes = archive.read(f"{FOLDER}/wnids.txt").decode("utf-8-sig").split()
    if not all_classes:
        raise InputError("wnids.txt names no class")
    annotations = archive.open(f"{FOLDER}/val/val_annotations.txt")
    val = pd.read_csv(annotations, sep="\t", usecols=[0, 1], names=["file", "class"], dtype=str)
    rows = []
    for label, wordnet_id in enumerate(sorted(all_classes)[::2]):
        for number in range(EACH_CLASS["train"]):
            name = f"{FOLDER}/train/{wordnet_id}/images/{wordnet_id}_{number}.JPEG"
            rows.append((name, label, False))
        files = sorted(val["file"][val["class"] == wordnet_id])
        if len(files) != EACH_CLASS["val"]:
            raise InputError(
                f"val_annotations.txt has {len(files)} pictures of {wordnet_id}, "
                f"and should have {EACH_CLASS['val']}"
            )
        rows += [(f"{FOLDER}/val/images/{file}", label, True) for file in files]
    return pd.DataFrame(rows, columns=["name", "label", "test"])
