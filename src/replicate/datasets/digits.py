"""The digits that the first three chapters draw, and their shifted copies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from replicate.datasets.storage import Dataset, HeldOut
from replicate.views import SHIFTS, padded, shifted


@dataclass(frozen=True)
class Digits:
    images: np.ndarray  # (n, 1, 32, 32)
    labels: np.ndarray


@dataclass(frozen=True)
class Copies(Digits):
    """Five rows for each digit, one for each shift."""

    shift: np.ndarray
    original: np.ndarray  # which digit this row is a copy of


def with_shifts(digits: Digits) -> Copies:
    count, copies = len(digits.labels), len(SHIFTS)
    rows = np.tile(SHIFTS, count), np.arange(count).repeat(copies)
    return Copies(shifted(digits.images), digits.labels.repeat(copies), *rows)


def draw_digits(
    mnist: Dataset,
    train_each: int,
    test_each: int,
    held_out: HeldOut,
    seed: int,
    classes: Sequence[int] = (4, 9),
) -> tuple[Digits, Digits]:
    """Training and held-out digits, so many of each class.

    Validation digits are official training images that this seed does not train on.
    Where the training images of a class fall short, that is an error. Where the held-out
    ones do (MNIST has 982 test 4s), all are taken.
    """
    random = np.random.default_rng(seed)
    train_rows, held_rows = [], []
    for digit in classes:
        is_digit = mnist["labels"] == digit
        pool = random.permutation(np.flatnonzero(is_digit & ~mnist["test"]))
        test = random.permutation(np.flatnonzero(is_digit & mnist["test"]))
        held = test if held_out == "test" else pool[train_each:]
        if not 16 <= train_each <= len(pool) or min(len(held), test_each) < 16:
            raise ValueError(
                f"cannot draw {train_each} training and {test_each} {held_out} {digit}s from "
                f"{len(pool)} and {len(held)}: set train_each and test_each between 16 and those"
            )
        train_rows.append(pool[:train_each])
        held_rows.append(held[:test_each])
    train, held_digits = (
        Digits(padded(mnist["images"][rows]), np.asarray(mnist["labels"][rows]))
        for rows in (np.concatenate(train_rows), np.concatenate(held_rows))
    )
    return train, held_digits
