"""A claim's measurements, with a dot for each seed."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replicate.claims.criteria import (
    Comparison,
    ComparisonAndThreshold,
    GuardedThreshold,
    Threshold,
)
from replicate.claims.verdicts import Finding
from replicate.plots.style import BLUE, GREY, RED, panels


def seed_dots(finding: Finding) -> Figure:
    """Draw each seed's measurements on a number line, beside the limits that the claim sets."""
    test = finding.claim.test
    assert test is not None
    comparison = test if isinstance(test, Comparison) else None
    threshold = test if isinstance(test, Threshold) else None
    if isinstance(test, ComparisonAndThreshold):
        comparison = test.comparison
        threshold = test.threshold
    pairs = len(comparison.pairs) if comparison else 0
    limits_of = _limits_by_name(threshold) if threshold else {}
    figure, axes = _number_lines(pairs + len(limits_of))
    if comparison:
        _draw_differences(axes[:pairs], comparison, finding.measured)
    for ax, (name, limits) in zip(axes[pairs:], limits_of.items(), strict=True):
        _draw_against_limits(ax, name, finding.measured[name], limits)
    return figure


def seed_row(ax: Axes, values: Sequence[float], row: int = 0, digits: str = ".3g") -> None:
    """Draw a dot for each seed, a bar at their mean, and the mean's value in the right margin."""
    ax.plot(values, [row] * len(values), "o", color=BLUE, alpha=0.6, clip_on=False)
    mean = fmean(values)
    label = f"{mean:{digits}}"
    if len(values) > 1:
        ax.plot([mean], [row], "|", color="black", markersize=14, markeredgewidth=1.5)
        label = f"mean {label}"
    ax.text(1.02, row, label, transform=ax.get_yaxis_transform(), va="center", size=9)


def _limits_by_name(test: Threshold) -> dict[str, list[tuple[str, float]]]:
    parts = list(test.parts)
    # A guard that is a comparison is drawn under its own claim.
    if isinstance(test, GuardedThreshold) and isinstance(test.guard, Threshold):
        parts += test.guard.parts
    limits_of: dict[str, list[tuple[str, float]]] = {}
    for name, relation, limit in parts:
        limits_of.setdefault(name, []).append((relation, limit))
    return limits_of


def _draw_against_limits(
    ax: Axes, name: str, values: list[float], limits: list[tuple[str, float]]
) -> None:
    seed_row(ax, values)
    for _, limit in limits:
        ax.axvline(limit, color=RED, linestyle="--")
    wanted = " and ".join(f"{relation} {limit:g}" for relation, limit in limits)
    wanted = wanted.replace("<=", "≤").replace(">=", "≥")
    ax.set_xlabel(f"{name} (needs {wanted})", size=9)
    ax.ticklabel_format(axis="x", style="plain", useOffset=False)


def _draw_differences(axes: np.ndarray, test: Comparison, measured: dict[str, list[float]]) -> None:
    rows = zip(axes, test.pairs, test.intervals(measured), test.limits(), strict=True)
    for ax, (first, second), interval, limits in rows:
        differences = np.subtract(measured[first], measured[second]).tolist()
        ax.plot(interval, [0, 0], "|-", color=GREY, markersize=10)
        seed_row(ax, differences)
        finite = [limit for limit in limits if np.isfinite(limit)]
        for limit in finite:
            ax.axvline(limit, color=RED, linestyle="--")
        against = " and ".join(f"{limit:g}" for limit in finite)
        ax.set_xlabel(f"{first} less {second} (its interval is held against {against})", size=9)


def _number_lines(count: int) -> tuple[Figure, np.ndarray]:
    """Return a figure of stacked panels that have only a horizontal axis."""
    figure, axes = panels(count, height=0.75 * count, width=5.5)
    for ax in axes:
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
    return figure, axes
