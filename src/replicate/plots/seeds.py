"""A claim's measurements, with a dot for each seed."""

from matplotlib.figure import Figure

from replicate.claims.criteria import Comparison, GuardedThreshold, Threshold
from replicate.claims.verdicts import Finding
from replicate.plots.style import BLUE, GREY, RED, panels

DOTS = {"marker": "o", "color": BLUE, "alpha": 0.6, "linestyle": "none", "clip_on": False}


def seed_dots(finding: Finding) -> Figure:
    test = finding.claim.test
    if isinstance(test, Comparison):
        return _differences(test, finding.measured)
    assert test is not None
    return _against_limits(test, finding.measured)


def _against_limits(test: Threshold, measured: dict[str, list[float]]) -> Figure:
    guard = test.guard if isinstance(test, GuardedThreshold) else None
    parts = test.parts + (guard.parts if isinstance(guard, Threshold) else ())
    limited = {name: measured[name] for name, _, _ in parts}  # a comparison has its own claim
    figure, axes = panels(len(limited), height=0.75 * len(limited), width=5.5)
    for ax, (name, values) in zip(axes, limited.items(), strict=True):
        ax.plot(values, [0] * len(values), **DOTS)
        limits = [(relation, limit) for part, relation, limit in parts if part == name]
        for _, limit in limits:
            ax.axvline(limit, color=RED, linestyle="--")
        wanted = " and ".join(f"{relation} {limit:g}" for relation, limit in limits)
        ax.set_xlabel(f"{name} (needs {wanted})".replace("<=", "≤").replace(">=", "≥"), size=9)
        ax.ticklabel_format(axis="x", style="plain", useOffset=False)
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
    return figure


def _differences(test: Comparison, measured: dict[str, list[float]]) -> Figure:
    figure, axes = panels(len(test.pairs), height=0.75 * len(test.pairs), width=5.5)
    for ax, (higher, lower), interval in zip(
        axes, test.pairs, test.intervals(measured), strict=True
    ):
        gaps = [a - b for a, b in zip(measured[higher], measured[lower], strict=True)]
        ax.plot(interval, [0, 0], "|-", color=GREY, markersize=10)
        ax.plot(gaps, [0] * len(gaps), **DOTS)
        ax.axvline(0, color=RED, linestyle="--")
        ax.set_xlabel(f"{higher} less {lower} (its interval must lie above 0)", size=9)
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
    return figure
