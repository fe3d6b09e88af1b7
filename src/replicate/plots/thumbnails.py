"""A map of a user's samples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from matplotlib.patches import Patch
from sklearn.decomposition import PCA

from replicate.plots.style import COORDINATES, GROUP_COLOURS, panels

CELLS = 12  # thumbnails along the map's longer side


def sample_map(
    points: np.ndarray,
    pictures: np.ndarray | None = None,
    size: float = 8,
    groups: list[str] | None = None,
) -> Figure:
    """Every point, and in each cell of a grid the picture nearest its middle.

    Points of more than two dimensions are drawn on their first two principal components.
    """
    points, labels = on_a_plane(points)
    figure, (ax,) = panels(height=size, width=size)
    colours, legend = colours_of(groups or [""] * len(points))
    ax.scatter(*points.T, s=np.clip(20_000 / len(points), 1, 16), c=colours, linewidths=0)
    if legend:
        keys, names = [Patch(color=colour) for colour in legend.values()], [n[-30:] for n in legend]
        for text in figure.legend(keys, names, loc="outside lower center", ncols=4).get_texts():
            text.set_parse_math(False)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    ax.margins(0.09)
    spans = np.ptp(points, axis=0)
    if labels[1] != "sample":
        ax.set_aspect("equal", adjustable="datalim")
        spans[:] = spans.max()
    if pictures is not None:
        zoom = 3.6 * size / max(pictures.shape[1:3])
        rows = _spread_out((points - points.min(axis=0)) / spans.clip(1e-30) * (CELLS - 1))
        for row, picture in zip(rows, displayable(pictures[rows]), strict=True):
            box = OffsetImage(picture, zoom=zoom)
            frame = {"linewidth": 3, "edgecolor": colours[row]}
            ax.add_artist(AnnotationBbox(box, points[row], pad=0, bboxprops=frame))
    return figure


def colours_of(groups: list[str]) -> tuple[np.ndarray, dict[str, str]]:
    """Each sample's colour, and a legend. More than ten groups are shaded if they are numbers."""
    names, group_of = np.unique(groups, return_inverse=True)
    if len(names) <= len(GROUP_COLOURS):
        legend = dict(zip(names.tolist(), GROUP_COLOURS, strict=False))
        return np.array(GROUP_COLOURS)[group_of], legend if len(names) > 1 else {}
    values = pd.to_numeric(np.char.replace(names, ",", "."), errors="coerce")
    if not np.isfinite(values).all():
        return np.full(len(groups), GROUP_COLOURS[0]), {}
    shades = np.array([to_hex(shade) for shade in colormaps["viridis"](range(256))])
    steps = np.interp(values, (values.min(), values.max()), (0, 255)).astype(int)
    ticks = zip(np.linspace(values.min(), values.max(), 4), shades[::85], strict=True)
    return shades[steps[group_of]], {f"{value:.4g}": str(shade) for value, shade in ticks}


def on_a_plane(points: np.ndarray) -> tuple[np.ndarray, Sequence[str]]:
    """Two coordinates for each point, and what they are."""
    if points.shape[1] == 1:
        return np.column_stack([points, np.arange(len(points))]), (COORDINATES[0], "sample")
    if points.shape[1] == 2:
        return points, COORDINATES
    varied = len(points) > 1 and np.ptp(points, axis=0).any()
    points = PCA(2, random_state=0).fit_transform(points) if varied else 0 * points[:, :2]
    return points, ("first principal component", "second principal component")


def _spread_out(places: np.ndarray) -> list[int]:
    """Rows whose places lie nearest the nodes of a grid of step 1, and not on top of each other."""
    nearest_first = np.argsort(np.abs(places - places.round()).max(axis=1))
    candidates = nearest_first[
        np.unique(places[nearest_first].round(), axis=0, return_index=True)[1]
    ]
    rows: list[int] = []
    for row in candidates:
        if (np.abs(places[rows] - places[row]).max(axis=1) > 0.7).all():
            rows.append(row)
    return rows


def displayable(pictures: np.ndarray) -> np.ndarray:
    """RGB from 0 to 1. Anything but three channels is drawn in grey."""
    values = pictures.astype(np.float32).reshape(*pictures.shape[:3], -1)
    if values.shape[3] != 3:
        values = values.mean(axis=3, keepdims=True).repeat(3, axis=3)
    return (values - values.min()) / max(np.ptp(values), 1e-30)
