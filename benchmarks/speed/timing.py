"""Timing rivals in turns, and one row of the table."""

import math
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import psutil

LONG_ROUNDS = 3  # for work that takes many seconds
SHORTEST_TURN = 0.2  # seconds; quicker work is repeated to fill it


@dataclass(frozen=True)
class Row:
    work: str
    beside: str
    ratios: np.ndarray  # one for each round
    unit: str  # a format for one ratio, and then any words
    least: float = -math.inf  # the goal for the median: set this or ``most``
    most: float = math.inf
    in_book: bool = True  # whether a user would choose by it

    def cells(self) -> list[str]:
        """Return the work, the rival, the median with its range, and whether the goal is met."""
        short = self.unit.split()[0].format
        median = np.median(self.ratios)
        spread = f"{short(self.ratios.min())} to {short(self.ratios.max())}"
        goal = f"≥ {short(self.least)}" if math.isinf(self.most) else f"≤ {short(self.most)}"
        outcome = "met" if self.least <= median <= self.most else "**missed**"
        figure = self.unit.format(median)
        if len(self.ratios) > 1:
            figure += f" ({spread})"
        return [self.work, self.beside, figure, f"{goal}: {outcome}"]


def in_turns(sides: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, np.ndarray]:
    """Return each side's seconds for one call, in each round, after a round that warms up."""
    repeats = {name: math.ceil(SHORTEST_TURN / _seconds(work, 1)) for name, work in sides.items()}
    seconds = {name: np.empty(rounds) for name in sides}
    for turn in range(rounds):
        for name, work in sides.items():
            seconds[name][turn] = _seconds(work, repeats[name])
    return seconds


def _seconds(work: Callable[[], object], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - start) / repeats


def peak_bytes() -> int:
    """Return the most memory that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak  # Linux counts in KiB
