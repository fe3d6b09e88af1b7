"""Splitting a data set of photographs into those to learn from, to fit a probe on and to score."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from replicate.datasets.storage import Dataset, HeldOut, check_held_out
from replicate.errors import InputError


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
    dataset: Dataset,
    size: int,
    held_out: HeldOut,
    unlabelled: int | None = None,
    probed: int | None = None,
) -> Split:
    """Return the official split, or hold out a fixed fifth of the training images for validation.

    Pretraining gets at most ``unlabelled`` images that have no label, and a probe is fitted on at
    most ``probed`` of the training images. None means all of them.
    """
    check_held_out(held_out)
    _check_columns(dataset)
    random = np.random.default_rng(0)
    labelled = dataset["labels"] >= 0
    train = random.permutation(np.flatnonzero(labelled & ~dataset["test"]))
    held = random.permutation(np.flatnonzero(dataset["test"]))
    if held_out == "validation":
        train, held = np.split(train, [len(train) * 4 // 5])
    pretraining = np.concatenate([train, np.flatnonzero(~labelled)[:unlabelled]])
    train = train[:probed]
    return Split(
        train=Photographs(_resized(dataset, train, size), np.asarray(dataset["labels"][train])),
        test=Photographs(_resized(dataset, held, size), np.asarray(dataset["labels"][held])),
        pretraining=_resized(dataset, pretraining, size),
    )


def _check_columns(dataset: Dataset) -> None:
    row_shapes = {column: values.shape[1:] for column, values in dataset.arrays.items()}
    is_rgb = row_shapes.get("images", ())[2:] == (3,)
    if not is_rgb or row_shapes.get("labels") != () or row_shapes.get("test") != ():
        raise InputError(f"{dataset.name} needs RGB images (n, h, w, 3), labels (n,) and test (n,)")


def _resized(dataset: Dataset, rows: np.ndarray, size: int) -> np.ndarray:
    """Return the images of these rows as bytes (n, 3, size, size)."""
    images = np.empty((len(rows), 3, size, size), np.uint8)
    for place, row in enumerate(rows):
        picture = Image.fromarray(dataset["images"][row])
        picture = picture.resize((size, size), Image.Resampling.BOX)
        images[place] = np.asarray(picture).transpose(2, 0, 1)
    return images
