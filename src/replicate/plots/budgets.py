"""An effect against the budget of training, beside its size in the paper."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replicate.claims.criteria import t_interval
from replicate.plots.style import BLUE, GREY, ORANGE, WIDTH, panels

ByBudget = Mapping[str, Sequence[float]]  # each seed's difference between two shares


def effect_panels(effects: Mapping[str, ByBudget], papers: Mapping[str, float]) -> Figure:
    """Draw a panel for each effect, in points. ``papers`` has the paper's points, by effect."""
    figure, axes = panels(1, len(effects), height=3, width=min(WIDTH, 5 * len(effects)))
    for ax, (title, by_budget) in zip(axes, effects.items(), strict=True):
        for place, differences in enumerate(by_budget.values()):
            _draw_seeds(ax, place, 100 * np.asarray(differences))
        labels = list(by_budget)
        if title in papers:
            ax.plot(len(labels), papers[title], "D", color=ORANGE)
            labels.append("the paper")
        ax.axhline(0, color=GREY, linewidth=0.8)
        ax.set_xticks(range(len(labels)), labels, fontsize=9)
        ax.set(title=title, xlabel="budget", ylabel="points", xlim=(-0.5, len(labels) - 0.5))
    return figure


def _draw_seeds(ax: Axes, place: int, points: np.ndarray) -> None:
    """Draw a dot for each seed and, if there are several, their mean with its interval."""
    ax.plot([place] * len(points), points, "o", color=BLUE, alpha=0.6, markersize=5)
    if len(points) > 1:
        low, high = t_interval(points)
        ax.errorbar(place + 0.15, points.mean(), (high - low) / 2, fmt="s", color="black", ms=4)


def in_points(differences: Sequence[float]) -> str:
    """Return a mean difference of shares with its interval, as in "+1.2 (+0.9 to +1.5)"."""
    points = 100 * np.asarray(differences)
    if len(points) == 1:
        return f"{points[0]:+z.1f} (one seed)"
    low, high = t_interval(points)
    return f"{points.mean():+z.1f} ({low:+z.1f} to {high:+z.1f})"
