"""The three losses side by side: which pairs each uses, and how hard it pulls and pushes."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from torch import Tensor

from replicate.plots.style import BLUE, GREY, ORANGE, RED, panels

AnchorLoss = Callable[[Tensor], Tensor]  # of an anchor's distances, with the positive's first
ROLES = {1: ("pull (+)", BLUE, "+"), -1: ("push (\N{MINUS SIGN})", ORANGE, "\N{MINUS SIGN}")}


def force_curves(losses: Mapping[str, tuple[AnchorLoss, Tensor]]) -> Figure:
    """The force on the positive, and on one negative, as it alone leaves the given distances."""
    figure, axes = panels(1, len(losses), height=3.2)
    places = torch.linspace(0, 2, 101)
    springs = {"on the positive": (BLUE, "-"), "on one negative": (RED, "--")}
    for ax, (title, (loss, distances)) in zip(axes, losses.items(), strict=True):
        for moved, (label, (colour, line)) in enumerate(springs.items()):
            scenes = distances.repeat(len(places), 1)
            scenes[:, moved] = places
            forces = [-torch.func.grad(loss)(scene)[moved] for scene in scenes]
            ax.plot(places, forces, line, color=colour, label=label)
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.set(title=title, xlabel="distance $D$ from the anchor")
    axes[0].set_ylabel("force $-dL/dD$ (above 0: a push)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def pair_roles(roles: Mapping[str, np.ndarray]) -> Figure:
    """Matrices (2n, 2n) over two views of n samples: 1 for a pull, -1 for a push, 0 for neither."""
    figure, axes = panels(1, len(roles), height=3.5)
    for ax, (title, matrix) in zip(axes, roles.items(), strict=True):
        for role, (_, colour, sign) in ROLES.items():
            for row, column in np.argwhere(matrix == role):
                ax.bar(column, 0.9, 0.9, row - 0.45, color=colour)
                ax.text(column, row, sign, ha="center", va="center", color="white", weight="bold")
        names = [f"${scene}_{view}$" for view in (1, 2) for scene in "abcdefgh"[: len(matrix) // 2]]
        ax.set_xticks(range(len(names)), names)
        ax.set_yticks(range(len(names)), names)
        ax.set(title=title, xlabel="candidate", ylim=(len(names) - 0.5, -0.5), aspect="equal")
    axes[0].set_ylabel("anchor")
    keys = [Patch(color=colour, label=label) for label, colour, _ in ROLES.values()]
    figure.legend(handles=keys, loc="outside lower center", ncols=2)
    return figure
