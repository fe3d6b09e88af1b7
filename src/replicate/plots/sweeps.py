"""Figures that compare arms: a dot for each seed, and a line or a label for their mean."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replicate.plots.seeds import seed_row
from replicate.plots.style import BLUE, COLOURS, GREY, panels

BySetting = Mapping[float, Sequence[float]]
PROBE = "linear probe (%)"


def percent(values: Sequence[float]) -> list[float]:
    return [100 * value for value in values]


def arm_dots(arms: Mapping[str, Sequence[float]], label: str = PROBE, chance: float = 0) -> Figure:
    """Draw a row of dots for each arm. The values are shares, and are shown as percentages."""
    figure, (ax,) = panels(height=0.36 * len(arms) + 0.8, width=7)
    for row, shares in enumerate(arms.values()):
        seed_row(ax, percent(shares), row, digits=".1f")
    ax.set_yticks(range(len(arms)), list(arms), fontsize=10)
    ax.set(xlabel=label, ylim=(len(arms) - 0.5, -0.5))
    ax.margins(x=0.08)
    if chance:
        ax.set(xlabel=f"{label}; the axis starts at chance", xlim=(100 * chance, 100))
    ax.grid(axis="y", color="#e5e5e5")
    return figure


def sweep(
    setting: str,
    charts: Mapping[str, BySetting],
    levels: Mapping[str, float] | None = None,
    log: bool = False,
) -> Figure:
    """Draw a panel for each quantity against one setting, and ``levels`` across the last panel."""
    figure, axes = panels(1, len(charts), height=3.2, width=min(8, 6 * len(charts)))
    for ax, (quantity, points) in zip(axes, charts.items(), strict=True):
        settings = sorted(points)
        ax.plot(settings, [fmean(points[x]) for x in settings], color=BLUE, linewidth=1)
        for x in settings:
            ax.plot([x] * len(points[x]), points[x], "o", color=BLUE, alpha=0.6, markersize=5)
        ax.set(xlabel=setting, ylabel=quantity, xscale="log" if log else "linear")
        ax.set_xticks(settings, [f"{x:,g}" for x in settings])
        ax.minorticks_off()
    for name, level in (levels or {}).items():
        _draw_level(axes[-1], name, level)
    return figure


def arm_lines(
    setting: str, arms: Mapping[str, BySetting], label: str = PROBE, log: bool = True
) -> Figure:
    """Draw each arm's shares as percentages, against one setting."""
    figure, (ax,) = panels(height=3.6, width=6.5)
    for (name, points), colour, marker in zip(arms.items(), COLOURS, "os^Dv", strict=False):
        settings = sorted(points)
        means = [100 * fmean(points[x]) for x in settings]
        ax.plot(settings, means, color=colour, linewidth=1.2)
        for x in settings:
            dots = percent(points[x])
            (drawn,) = ax.plot([x] * len(dots), dots, marker, color=colour, alpha=0.6, markersize=5)
        drawn.set_label(name)
    ax.set(xlabel=setting, ylabel=label, xscale="log" if log else "linear")
    ax.set_xticks(settings, [f"{x:,g}" for x in settings])
    ax.minorticks_off()
    ax.legend()
    return figure


def _draw_level(ax: Axes, name: str, level: float) -> None:
    ax.axhline(level, color=GREY, linestyle="--", linewidth=0.8)
    ax.annotate(
        name,
        xy=(0.5, level),
        xycoords=("axes fraction", "data"),
        xytext=(0, 3),
        textcoords="offset points",
        color=GREY,
        fontsize=9,
        ha="center",
    )
    ax.margins(y=0.12)
