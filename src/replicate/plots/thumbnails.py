"""A map of a user's samples."""

import numpy as np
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
    Up to ten groups get a colour each.
    """
    labels = list(COORDINATES)
    if points.shape[1] == 1:
        points, labels[1] = np.column_stack([points, np.arange(len(points))]), "sample"
    elif points.shape[1] > 2:
        labels = ["first principal component", "second principal component"]
        varied = len(points) > 1 and np.ptp(points, axis=0).any()
        points = PCA(2, random_state=0).fit_transform(points) if varied else 0 * points[:, :2]
    figure, (ax,) = panels(height=size, width=size)
    names, group_of = np.unique(groups or [""] * len(points), return_inverse=True)
    colours = np.array(GROUP_COLOURS)[group_of * (len(names) <= len(GROUP_COLOURS))]
    ax.scatter(*points.T, s=np.clip(20_000 / len(points), 1, 16), c=colours, linewidths=0)
    if 1 < len(names) <= len(GROUP_COLOURS):
        keys = [Patch(color=colour) for colour in GROUP_COLOURS[: len(names)]]
        legend = figure.legend(keys, [n[-30:] for n in names], loc="outside lower center", ncols=4)
        for text in legend.get_texts():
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
        for row, picture in zip(rows, _displayable(pictures[rows]), strict=True):
            box = OffsetImage(picture, zoom=zoom)
            frame = {"linewidth": 3, "edgecolor": colours[row]}
            ax.add_artist(AnnotationBbox(box, points[row], pad=0, bboxprops=frame))
    return figure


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


def _displayable(pictures: np.ndarray) -> np.ndarray:
    """RGB from 0 to 1. Anything but three channels is drawn in grey."""
    values = pictures.astype(float).reshape(*pictures.shape[:3], -1)
    if values.shape[3] != 3:
        values = values.mean(axis=3, keepdims=True).repeat(3, axis=3)
    return (values - values.min()) / max(np.ptp(values), 1e-30)
