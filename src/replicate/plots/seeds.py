"""A claim's measurements, with a dot for each seed."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replicate.claims.criteria import Comparison, GuardedThreshold, Threshold
from replicate.claims.verdicts import Finding
from replicate.plots.style import BLUE, GREY, RED, panels


def seed_dots(finding: Finding) -> Figure:
    """Draw each seed's measurements on a number line, beside the limits that the claim sets."""
    test = finding.claim.test
    assert test is not None
    if isinstance(test, Comparison):
        return _differences(test, finding.measured)
    return _against_limits(test, finding.measured)


def seed_row(ax: Axes, values: Sequence[float], row: int = 0, digits: str = ".3g") -> None:
    """Draw a dot for each seed, a bar at their mean, and the mean's value in the right margin."""
    ax.plot(values, [row] * len(values), "o", color=BLUE, alpha=0.6, clip_on=False)
    mean = fmean(values)
    label = f"{mean:{digits}}"
    if len(values) > 1:
        ax.plot([mean], [row], "|", color="black", markersize=14, markeredgewidth=1.5)
        label = f"mean {label}"
    ax.text(1.02, row, label, transform=ax.get_yaxis_transform(), va="center", size=9)


def _against_limits(test: Threshold, measured: dict[str, list[float]]) -> Figure:
    parts = list(test.parts)
    # A guard that is a comparison is drawn under its own claim.
    if isinstance(test, GuardedThreshold) and isinstance(test.guard, Threshold):
        parts += test.guard.parts
    limits_of: dict[str, list[tuple[str, float]]] = {}
    for name, relation, limit in parts:
        limits_of.setdefault(name, []).append((relation, limit))

    figure, axes = _number_lines(len(limits_of))
    for ax, (name, limits) in zip(axes, limits_of.items(), strict=True):
        values = measured[name]
        seed_row(ax, values)
        for _, limit in limits:
            ax.axvline(limit, color=RED, linestyle="--")
        wanted = " and ".join(f"{relation} {limit:g}" for relation, limit in limits)
        wanted = wanted.replace("<=", "≤").replace(">=", "≥")
        ax.set_xlabel(f"{name} (needs {wanted})", size=9)
        ax.ticklabel_format(axis="x", style="plain", useOffset=False)
    return figure


def _differences(test: Comparison, measured: dict[str, list[float]]) -> Figure:
    figure, axes = _number_lines(len(test.pairs))
    intervals = test.intervals(measured)
    for ax, (higher, lower), interval in zip(axes, test.pairs, intervals, strict=True):
        differences = np.subtract(measured[higher], measured[lower]).tolist()
        ax.plot(interval, [0, 0], "|-", color=GREY, markersize=10)
        seed_row(ax, differences)
        ax.axvline(0, color=RED, linestyle="--")
        ax.set_xlabel(f"{higher} less {lower} (its interval must lie above 0)", size=9)
    return figure


def _number_lines(count: int) -> tuple[Figure, np.ndarray]:
    """Return a figure of stacked panels that have only a horizontal axis."""
    figure, axes = panels(count, height=0.75 * count, width=5.5)
    for ax in axes:
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
    return figure, axes
