"""Computing independent stages side by side. Small networks gain little from a second thread,
so two trainings in two processes finish about a third sooner than one after the other.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import joblib

__all__: list[str] = []

K = TypeVar("K")
T = TypeVar("T")
MOST_WORKERS = 4  # each holds its own copy of PyTorch and of the images


def worker_count(stages: int) -> int:
    return max(1, min(stages, joblib.cpu_count(), MOST_WORKERS))


def side_by_side(
    stage: Callable[..., T], calls: Mapping[K, tuple[Any, ...]], workers: int
) -> Iterator[tuple[K, T]]:
    """Each name with ``stage(*calls[name])``, as it finishes. One worker is this process."""
    if workers > 1:
        # Linux otherwise takes back each step's memory, and has to clear it again for the next.
        for limit in ("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"):
            os.environ.setdefault(limit, str(2**30))
    with joblib.parallel_config("loky", inner_max_num_threads=joblib.cpu_count() // workers):
        pool = joblib.Parallel(
            workers, return_as="generator_unordered", batch_size=1, mmap_mode="c"
        )
    return pool(joblib.delayed(_named)(name, stage, call) for name, call in calls.items())


def _named(name: K, stage: Callable[..., T], arguments: tuple[Any, ...]) -> tuple[K, T]:
    return name, stage(*arguments)
