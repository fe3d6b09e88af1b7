"""Figures of colour views and of probes."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from skimage.color import lab2rgb
from torch import Tensor

from replicate.plots.style import BLUE, panels
from replicate.views.colour import AB_SCALE, L_CENTRE, L_SCALE


def view_pictures(view: Tensor) -> np.ndarray:
    """An L view (n, 1, h, w) in grey, or an ab view (n, 2, h, w) at an even lightness."""
    values = view.detach().numpy()
    lab = np.zeros((len(values), 3, *values.shape[2:]))
    if values.shape[1] == 1:
        lab[:, :1] = L_CENTRE + L_SCALE * values
    else:
        lab[:, 0], lab[:, 1:] = 70, AB_SCALE * values
    with warnings.catch_warnings(action="ignore"):  # some colours do not exist at this lightness
        return lab2rgb(lab.transpose(0, 2, 3, 1))


def probe_dots(accuracies: Mapping[str, Sequence[float]], chance: float) -> Figure:
    """A row for each kind of feature, with a dot for each seed."""
    figure, (ax,) = panels(height=0.45 * len(accuracies) + 0.7, width=7)
    for row, values in enumerate(accuracies.values()):
        percent = 100 * np.array(values)
        ax.plot(percent, [row] * len(values), "o", color=BLUE, alpha=0.6)
        ax.annotate(
            f"{percent.mean():.1f}", (percent.max(), row), (8, -3), textcoords="offset points"
        )
    ax.set_yticks(range(len(accuracies)), list(accuracies), fontsize=10)
    ax.set(
        xlabel="test accuracy of the linear probe (%); the axis starts at chance",
        xlim=(100 * chance, 100),
    )
    ax.margins(y=0.15)
    return figure
