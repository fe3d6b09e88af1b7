"""Labelled colour photographs, such as STL-10's, shrunk and split."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from replicate.datasets.storage import Dataset, HeldOut


@dataclass(frozen=True)
class Photographs:
    images: np.ndarray  # (n, 3, size, size) bytes
    labels: np.ndarray


@dataclass(frozen=True)
class Split:
    train: Photographs
    test: Photographs
    pretraining: np.ndarray  # the training images, and any unlabelled ones


def split_images(
    dataset: Dataset, size: int, held_out: HeldOut, unlabelled: int | None = None
) -> Split:
    """The official split, or with a fixed fifth of the training images as validation images."""
    shapes = {column: values.shape[1:] for column, values in dataset.arrays.items()}
    if shapes.get("images", ())[2:] != (3,) or not shapes.get("labels") == shapes.get("test") == ():
        raise ValueError(f"{dataset.name} needs RGB images (n, h, w, 3), labels (n,) and test (n,)")
    random = np.random.default_rng(0)
    labelled = dataset["labels"] >= 0
    train = random.permutation(np.flatnonzero(labelled & ~dataset["test"]))
    test = random.permutation(np.flatnonzero(dataset["test"]))
    if held_out == "validation":
        train, test = np.split(train, [len(train) * 4 // 5])

    def shrunk(rows: np.ndarray) -> np.ndarray:
        images = np.empty((len(rows), 3, size, size), np.uint8)
        for place, row in enumerate(rows):
            picture = Image.fromarray(dataset["images"][row])
            picture = picture.resize((size, size), Image.Resampling.BOX)
            images[place] = np.asarray(picture).transpose(2, 0, 1)
        return images

    seen, unseen = (
        Photographs(shrunk(rows), np.asarray(dataset["labels"][rows])) for rows in (train, test)
    )
    return Split(seen, unseen, shrunk(np.r_[train, np.flatnonzero(~labelled)[:unlabelled]]))
