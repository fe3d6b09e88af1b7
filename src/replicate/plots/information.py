"""Figures of critics and of the bound."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from replicate.plots.style import BLUE, COLOURS, GREY, ORANGE, panels


def choice_matrices(chances: Mapping[str, np.ndarray]) -> Figure:
    """The chance that each anchor gives to each candidate."""
    figure, axes = panels(1, len(chances), height=2.7)
    for ax, (title, matrix) in zip(axes, chances.items(), strict=True):
        picture = ax.imshow(matrix, vmin=0, vmax=1, cmap="Blues")
        ax.set(title=title, xlabel="candidate")
        ax.locator_params(integer=True)
    axes[0].set_ylabel("anchor")
    figure.colorbar(picture, ax=list(axes), label="chance of being picked", shrink=0.8)
    return figure


def scores_against_truth(critics: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """Each critic's scores (n, n) against the true log ratio: n matches and n other pairs."""
    figure, axes = panels(1, len(critics), height=3.8, sharex=True, sharey=True)
    for ax, (title, pair) in zip(axes, critics.items(), strict=True):
        others = (np.roll(matrix, 1, axis=1).diagonal() for matrix in pair)
        ax.scatter(*others, s=5, linewidths=0, color=ORANGE, label="negatives")
        ax.scatter(*map(np.diagonal, pair), s=5, linewidths=0, color=BLUE, label="matches")
        ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, label="equality")
        ax.set(title=title, xlabel="true log ratio (nats)")
    axes[0].set_ylabel("the critic's score")
    axes[0].legend(markerscale=3)
    return figure


def bound_against_truth(
    nats: Sequence[int], bounds: Mapping[int, np.ndarray], oracle: Mapping[int, np.ndarray]
) -> Figure:
    """For each number of candidates, arrays of shape (nats, seeds)."""
    figure, (ax,) = panels(height=4.2, width=7)
    for (candidates, ours), colour in zip(bounds.items(), COLOURS, strict=False):
        ax.axhline(math.log(candidates), color=colour, linestyle=":", linewidth=1)
        ax.text(
            0, math.log(candidates) + 0.08, f"ceiling with {candidates:,} candidates", fontsize=9
        )
        ax.plot(nats, oracle[candidates].mean(axis=1), color=colour, linewidth=1)
        ax.plot(nats, ours, "o", color=colour, markersize=5, markerfacecolor="none")
    ax.plot(nats, nats, "--", color=GREY, linewidth=1, label="the truth")
    ax.plot([], [], color="black", linewidth=1, label="oracle critic")
    ax.plot([], [], "o", color="black", markerfacecolor="none", label="trained critic, each seed")
    ax.set(
        xlabel="true information (nats)",
        ylabel="bound (nats)",
        ylim=(-0.3, math.log(max(bounds)) + 0.8),
    )
    ax.legend(loc="lower right")
    return figure


def bound_against_negatives(nats: Sequence[int], bounds: Mapping[int, Sequence[float]]) -> Figure:
    """For each number of candidates, the bound at each true information."""
    figure, (ax,) = panels(height=3.6, width=7)
    negatives = [candidates - 1 for candidates in bounds]
    for truth, line, marker in zip(
        nats, np.transpose(list(bounds.values())), "osD^vP", strict=True
    ):
        ax.plot(negatives, line, marker=marker, markersize=4, label=f"truth: {truth} nats")
    ax.plot(negatives, np.log(list(bounds)), ":", color=GREY, label="ceiling")
    ax.set(xlabel="negatives, $k$", ylabel="bound (nats)", xscale="log")
    figure.legend(loc="outside right center")
    return figure


def processing(
    widths: Sequence[int], bound: Sequence[float], kept: Sequence[float], nats: float
) -> Figure:
    figure, (ax,) = panels(height=3.2, width=6)
    places = np.arange(len(widths))
    ax.bar(places - 0.2, bound, 0.4, label="bound")
    ax.bar(places + 0.2, kept, 0.4, label="$I(z_1; z_2)$")
    ax.axhline(nats, color=GREY, linestyle="--", label="$I(v_1; v_2)$")
    ax.set_xticks(places, map(str, widths))
    ax.set(xlabel="width of the linear encoders", ylabel="nats")
    ax.legend(loc="center left")
    return figure
