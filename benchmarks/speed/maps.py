"""DrLIM: the time to a good map, mapping new digits, and growing data."""

import math
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
from timing import LONG_ROUNDS, Row, in_turns, peak_bytes

from replicate import DrLIM
from replicate.datasets import load_mnist
from replicate.datasets.mnist import draw_digits
from replicate.experiments.mnist import SETTINGS
from replicate.graphs import nearest_neighbour_graph, sequence_graph
from replicate.methods.drlim import fit_map
from replicate.metrics import knn_accuracy
from replicate.models import mnist_network
from replicate.training import Schedule, embed
from replicate.training.loop import Trial

BUDGETS = [round(50 * 2 ** (rung / 2)) for rung in range(15)]  # steps, up to 6,400
EDGES = SETTINGS["cpu"].softer_recipe()
RECIPES = {"edges": EDGES, "pairs": replace(EDGES, sampler="pairs", edge_share=0.5)}


def seconds_to_accuracy(name: str, seed: int, wanted: float = 0.9) -> float:
    """Return the time of the shortest whole schedule that reaches that accuracy, or infinity."""
    seen, unseen = draw_digits(load_mnist(), 3000, 1000, "validation", seed)
    graph = nearest_neighbour_graph(seen.images)
    for steps in BUDGETS:
        recipe = replace(RECIPES[name], schedule=Schedule(steps, EDGES.schedule.peak_rate))
        start = time.perf_counter()
        fit = fit_map(mnist_network, seen.images, graph, recipe, Trial(seed))
        seconds = time.perf_counter() - start
        points = embed(fit.network, seen.images)
        new = embed(fit.network, unseen.images)
        if knn_accuracy(points, seen.labels, new, unseen.labels) >= wanted:
            return seconds
    return math.inf


def sampler(rounds: int) -> Iterator[Row]:
    edges = np.empty(LONG_ROUNDS)
    pairs = np.empty(LONG_ROUNDS)
    for seed in range(LONG_ROUNDS):
        edges[seed] = seconds_to_accuracy("edges", seed)
        pairs[seed] = seconds_to_accuracy("pairs", seed)
    work = "DrLIM to an accuracy of 0.90"
    yield Row(work, "Pair by pair", pairs / edges, "{:.1f}x as fast", least=5)


def unseen_digits(rounds: int) -> Iterator[Row]:
    from umap import UMAP  # slow to import

    seen, unseen = draw_digits(load_mnist(), 3000, 1000, "test", 0)
    pictures = seen.images[:, 0, 2:-2, 2:-2]
    new_pictures = unseen.images[:, 0, 2:-2, 2:-2]
    rows = pictures.reshape(len(pictures), -1)
    new_rows = new_pictures.reshape(len(new_pictures), -1)
    ours = DrLIM(random_state=0, device="cpu").fit(pictures)
    peer = UMAP().fit(rows)  # a seed would hold it to one thread
    sides = {"ours": lambda: ours.transform(new_pictures), "peer": lambda: peer.transform(new_rows)}
    accuracy = knn_accuracy(ours.transform(pictures), seen.labels, sides["ours"](), unseen.labels)
    peer_accuracy = knn_accuracy(peer.embedding_, seen.labels, sides["peer"](), unseen.labels)
    seconds = in_turns(sides, rounds)
    work = f"Mapping {len(new_rows):,} unseen digits, with accuracy {accuracy:.3f}"
    beside = f"UMAP's `transform`, with accuracy {peer_accuracy:.3f}"
    yield Row(work, beside, seconds["peer"] / seconds["ours"], "{:.1f}x as fast", least=20)


def map_a_walk(samples: int) -> tuple[float, float]:
    """Return the seconds of ``fit`` and ``transform``, and the process's peak memory in GiB."""
    rows = np.random.default_rng(0).normal(size=(samples, 50)).cumsum(axis=0)
    graph = sequence_graph(samples, reach=5)
    DrLIM(max_steps=10, device="cpu").fit(rows[:1000])  # warms up
    start = time.perf_counter()
    DrLIM(random_state=0, device="cpu").fit(rows, neighbors=graph).transform(rows)
    return time.perf_counter() - start, peak_bytes() / 2**30


def growth(rounds: int) -> Iterator[Row]:
    context = get_context("spawn" if sys.platform == "win32" else "forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as fresh:
        results = np.array(list(fresh.map(map_a_walk, [30_000, 300_000] * LONG_ROUNDS)))
    small_seconds, _ = results[0::2].T
    large_seconds, memory = results[1::2].T
    work = "`fit` and `transform`, 300,000 rows of 50"
    yield Row(work, "30,000 rows", large_seconds / small_seconds, "{:.1f}x the time", most=12)
    yield Row("Its peak memory", "", memory, "{:.2f} GiB", most=2)
