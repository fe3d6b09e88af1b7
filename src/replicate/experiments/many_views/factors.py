"""Four synthetic views: does a network keep the factors that the information diagram rewards?"""

from typing import Any

import numpy as np

from replicate.datasets.factors import SUBSETS, pair_counts
from replicate.metrics import rank_correlation
from replicate.runs.parts import FIRST_FRESH_SEED, Part
from replicate.runs.run import Measurements, Run
from replicate.setups.factors import FactorSettings, decode_factors

GRAPHS = ("core", "full")


def factor_name(seen_by: tuple[int, ...]) -> str:
    """Return a factor's name, such as "124" for the one that views 1, 2 and 4 see."""
    return "".join(str(view + 1) for view in seen_by)


FACTOR_NAMES = [factor_name(seen_by) for seen_by in SUBSETS]


def each_factor(run: Run[Any], seed: int) -> Measurements:
    """Return the R2 of every factor, under each graph."""
    r2 = decode_factors(run, seed, run.settings.factor_dimensions)
    measured = {}
    for graph in GRAPHS:
        for factor, value in zip(FACTOR_NAMES, r2[graph], strict=True):
            measured[f"{graph}_r2_{factor}"] = float(value)
    return measured


def correlations(run: Run[Any], seed: int, dimensions: int, prefix: str = "") -> Measurements:
    """Return how well the R2 of the factors follows each graph's counts of pairs."""
    r2 = decode_factors(run, seed, dimensions)
    measured = {}
    for graph in GRAPHS:
        counts = pair_counts(graph)
        measured[f"{prefix}{graph}_correlation"] = rank_correlation(counts, r2[graph])
        untrained = rank_correlation(counts, r2["untrained"])
        measured[f"{prefix}untrained_{graph}_correlation"] = untrained
    return measured


def measure_weights(run: Run[FactorSettings], seed: int) -> Measurements:
    """Return the mean R2 of the factors that two views see, and of those that three do.

    Each is split by whether the core view rewards the factor, which it does if it sees it.
    """
    r2 = decode_factors(run, seed, run.settings.factor_dimensions, graphs=["core"])
    viewers = np.array([len(seen_by) for seen_by in SUBSETS])
    is_rewarded = np.array(pair_counts("core")) > 0
    measured = {}
    for arm, values in r2.items():
        for word, count in {"two": 2, "three": 3}.items():
            rewarded = values[(viewers == count) & is_rewarded].mean()
            unrewarded = values[(viewers == count) & ~is_rewarded].mean()
            measured[f"{arm}_{word}_rewarded_r2"] = float(rewarded)
            measured[f"{arm}_{word}_unrewarded_r2"] = float(unrewarded)
    return measured


WEIGHTS = Part(
    settings={
        "quick": FactorSettings(seeds=1, factor_steps=100),
        "cpu": FactorSettings(seeds=40),
        "gpu": FactorSettings(seeds=40),
    },
    measure=measure_weights,
    first_seed=FIRST_FRESH_SEED,
)
