"""Figures of the loss, its forces and training curves."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from replicate.losses import attraction, repulsion
from replicate.plots.style import BLUE, COORDINATES, GREY, RED, panels


def loss_terms(margin: float) -> Figure:
    """Each spring's energy, and its force by autograd."""
    figure, (left, right) = panels(1, 2, height=2.8)
    distance = torch.linspace(0, 1.5 * margin, 200, requires_grad=True)
    springs = {"similar": attraction(distance), "dissimilar": repulsion(distance, margin)}
    for (label, energy), colour, line in zip(
        springs.items(), (BLUE, RED), ("-", "--"), strict=True
    ):
        force = -torch.autograd.grad(energy.sum(), distance)[0]
        left.plot(distance.detach(), energy.detach(), line, color=colour, label=label)
        right.plot(distance.detach(), force, line, color=colour)
    for ax, label in ((left, "energy $L$"), (right, "force $-dL/dD$ (positive pushes)")):
        ax.axvline(margin, color=GREY, linewidth=0.8, linestyle=":")
        ax.set(xlabel="distance $D$ (dotted: the margin)", ylabel=label)
    left.legend()
    return figure


def forces_on_a_point(
    points: np.ndarray, similar: np.ndarray, net: np.ndarray, margin: float
) -> Figure:
    """The pulls and pushes on point 0, and the net force ``net``."""
    figure, axes = panels(1, 3, height=3.0, sharex=True, sharey=True)
    centre, others, tied = points[0], points[1:], similar[0, 1:]
    offset = others - centre
    distance = np.linalg.norm(offset, axis=1, keepdims=True)
    pushes = -(offset / distance * (margin - distance))[~tied & (distance[:, 0] < margin)]
    arrows = ((offset[tied], BLUE), (pushes, RED), (net[None], "black"))
    titles = ("similar points pull", "dissimilar points push", "their sum")
    for ax, (vectors, colour), title in zip(axes, arrows, titles, strict=True):
        ax.add_patch(Circle(centre, margin, fill=False, color=GREY, linestyle=":"))
        ax.scatter(*others[tied].T, color=BLUE, label="similar")
        ax.scatter(*others[~tied].T, facecolor="white", edgecolor=RED, label="dissimilar")
        ax.scatter(*centre, color="black", zorder=3)
        for vector in vectors:
            ax.arrow(
                *centre,
                *vector,
                color=colour,
                width=0.012,
                head_width=0.08,
                length_includes_head=True,
            )
        ax.set(title=title, aspect="equal", xlabel=COORDINATES[0])
    axes[0].set_ylabel(COORDINATES[1])
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def settling(path: np.ndarray, steps: Sequence[int]) -> Figure:
    """A ring's points at several steps, with a line for each similar pair."""
    figure, axes = panels(1, len(steps), height=2.4, sharex=True, sharey=True)
    for ax, step in zip(axes, steps, strict=True):
        points = path[step]
        ax.plot(*np.vstack([points, points[:1]]).T, color=GREY, linewidth=0.8, zorder=1)
        order = np.arange(len(points)) / len(points)
        ax.scatter(*points.T, c=order, cmap="twilight", s=18, edgecolor=GREY, linewidth=0.4)
        ax.set(title=f"step {step}", aspect="equal", xlabel=COORDINATES[0])
    axes[0].set_ylabel(COORDINATES[1])
    return figure


def curves(
    charts: Mapping[str, Mapping[str, np.ndarray | Mapping[int, float]]], log: bool = True
) -> Figure:
    """A panel for each quantity and a line for each run: a value per step, or at chosen steps."""
    figure, axes = panels(1, len(charts), height=2.8, width=min(8, 5 * len(charts)))
    for ax, (quantity, lines) in zip(axes, charts.items(), strict=True):
        for label, values in lines.items():
            if isinstance(values, Mapping):
                ax.plot(list(values), list(values.values()), "o-", label=label, markersize=3)
            else:
                ax.plot(values, label=label, linewidth=1)
        ax.set(xlabel="step", ylabel=quantity, yscale="log" if log else "linear")
        if len(lines) > 1:
            ax.legend()
    return figure
