"""What the estimators' defaults reach, beside their goals. It needs the real data.

Each line is one fit, and the exit status is 1 if any misses its goal.
"""

import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from skimage.transform import downscale_local_mean

from replicate import CMC, DrLIM
from replicate.datasets import load_mnist, load_norb, load_stl10
from replicate.experiments.your_data import films, heading_error
from replicate.graphs import nearest_neighbour_graph, pose_graph, sequence_graph, with_copies
from replicate.metrics import angle_error, knn_accuracy, linear_r2
from replicate.probes import linear_probe
from replicate.views import padded, shifted

Result = tuple[bool, str]  # whether the goal is met, and the figures


def both_maps(
    seen: np.ndarray, unseen: np.ndarray, graph: sparse.sparray | None, seed: int, axes: int = 2
) -> tuple[np.ndarray, np.ndarray]:
    model = DrLIM(axes, random_state=seed).fit(seen, neighbors=graph)
    return model.transform(seen), model.transform(unseen)


def airplane(instance: int, seed: int) -> Result:
    """660 pictures to fit and 312 to test. A folded cylinder fails the linear read-out."""
    norb = load_norb()
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(norb["instance"] == instance))
    images, azimuth, elevation = (
        np.split(values, [660])
        for values in (
            downscale_local_mean(norb["images"][rows], (1, 2, 2)),
            norb["azimuth"][rows],
            norb["elevation"][rows],
        )
    )
    seen, unseen = both_maps(*images, pose_graph(azimuth[0], elevation[0]), seed, axes=3)
    error = angle_error(seen, azimuth[0], unseen, azimuth[1])
    r2 = linear_r2(seen, elevation[0], unseen, elevation[1])
    return error <= 6 and r2 >= 0.93, f"azimuth within {error:.1f} degrees, elevation R2 {r2:.3f}"


def two_digits(digits: tuple[int, int], seed: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """6,000 training images and all the test images, and their labels."""
    mnist = load_mnist()
    train, test = (
        np.flatnonzero(np.isin(mnist["labels"], digits) & (mnist["test"] == part))
        for part in (False, True)
    )
    parts = (np.random.default_rng(seed).permutation(train)[:6000], test)
    return [mnist["images"][rows] for rows in parts], [mnist["labels"][rows] for rows in parts]


def digits(pair: tuple[int, int], flat: bool, seed: int) -> Result:
    images, labels = two_digits(pair, seed)
    seen, unseen = both_maps(*(i.reshape(len(i), -1) if flat else i for i in images), None, seed)
    accuracy = knn_accuracy(seen, labels[0], unseen, labels[1])
    return accuracy >= 0.95, f"accuracy {accuracy:.3f}"


def shifts(pair: tuple[int, int], seed: int) -> Result:
    images, labels = two_digits(pair, seed)
    graph = with_copies(nearest_neighbour_graph(images[0].astype("f4")), 5)
    seen, unseen = both_maps(*(shifted(padded(part))[:, 0] for part in images), graph, seed)
    digit = knn_accuracy(seen, labels[0].repeat(5), unseen, labels[1].repeat(5))
    shift = knn_accuracy(seen, np.arange(len(seen)) % 5, unseen, np.arange(len(unseen)) % 5)
    return digit >= 0.88 and shift <= 0.27, f"digit {digit:.3f}, shift {shift:.3f}"


def turn(closed: bool, seed: int) -> Result:
    film, new = films(48, 200, False, seed)
    seen, unseen = both_maps(film.frames, new.frames, sequence_graph(48, closed=closed), seed)
    error = heading_error(seen, film, unseen, new)
    return error <= 8, f"heading within {error:.1f} degrees"


def tables(nats: float, seed: int) -> Result:
    """Views of 12 and 30 mixed columns, of any scale, that share 4 hidden Gaussians."""
    random, correlation = np.random.default_rng(seed), np.sqrt(1 - np.exp(-nats / 2))
    first, second = random.normal(size=(25_000, 12)), random.normal(size=(25_000, 30))
    second[:, :4] = correlation * first[:, :4] + np.sqrt(1 - correlation**2) * second[:, :4]
    views = []
    for hidden in (first, second):
        width = hidden.shape[1]
        mixing = np.linalg.qr(random.normal(size=(width, width))).Q
        views.append(hidden @ mixing * 10 ** random.uniform(-3, 3, width) + 50)
    model = CMC(random_state=seed).fit([view[:20_000] for view in views])
    score = model.score([view[20_000:] for view in views])
    return max(nats - 0.5, -0.05) <= score <= nats + 0.05, f"score {score:.3f}"


def clusters(samples: int, seed: int) -> Result:
    """Four clusters in 50 columns of any scale, with the default graph."""
    random = np.random.default_rng(seed)
    labels = np.arange(samples + 1000) % 4
    rows = random.normal(size=(4, 50))[labels] + random.normal(size=(len(labels), 50))
    rows *= 10 ** random.uniform(-3, 3, 50)
    seen, unseen = both_maps(rows[:samples], rows[samples:], None, seed)
    accuracy = knn_accuracy(seen, labels[:samples], unseen, labels[samples:])
    return accuracy >= 0.95, f"accuracy {accuracy:.3f}"


def photographs(seed: int) -> Result:
    """7,000 of STL-10's pictures at 32 pixels to fit, and 3,000 others to test the probe."""
    stl10, random = load_stl10(), np.random.default_rng(seed)
    rows = random.permutation(np.flatnonzero(stl10["labels"] >= 0))[:10_000]
    small = [downscale_local_mean(stl10["images"][row], (3, 3, 1)) for row in rows]
    images = np.split(np.round(small).astype(np.uint8), [7000])
    labels = np.split(stl10["labels"][rows], [7000])

    def probe(steps: int) -> float:
        model = CMC(max_steps=steps, random_state=seed).fit(images[0])
        seen, unseen = map(model.transform, images)
        return linear_probe(seen, labels[0], unseen, labels[1])

    before, after = probe(0), probe(400)
    return after >= before + 0.05, f"probe {after:.3f}, untrained {before:.3f}"


CASES: dict[str, Callable[[Any], Result]] = {
    **{f"airplane-{n}": partial(airplane, n) for n in (0, 2, 3)},
    "digits-49": partial(digits, (4, 9), False),
    "digits-49-flat": partial(digits, (4, 9), True),
    **{f"shifts-{a}{b}": partial(shifts, (a, b)) for a, b in ((4, 9), (3, 8), (3, 5), (7, 9))},
    "turn-order": partial(turn, False),
    "turn-loop": partial(turn, True),
    **{f"tables-{nats}": partial(tables, nats) for nats in (2, 0)},
    **{f"clusters-{samples}": partial(clusters, samples) for samples in (40, 300_000)},
    "photographs": photographs,
}


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    arguments, missed = parser.parse_args(), False
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown case {min(unknown)!r}: choose from {', '.join(CASES)}")
    for name in arguments.cases or CASES:
        start = time.perf_counter()
        met, figures = CASES[name](arguments.seed)
        seconds, missed = time.perf_counter() - start, missed or not met
        print(f"{name}: {'met' if met else 'MISSED'}: {figures} ({seconds:.0f} s)", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
