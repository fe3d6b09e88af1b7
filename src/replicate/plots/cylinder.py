"""Figures of three-dimensional maps of poses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, OffsetImage

from replicate.datasets.norb import Poses
from replicate.plots.style import COLOURS, GREY, panels

SCALES: dict[str, tuple[str | ListedColormap, Normalize, str]] = {
    "azimuth": ("twilight", Normalize(0, 360), "azimuth (degrees)"),
    "elevation": ("viridis", Normalize(30, 70), "elevation (degrees)"),
    "lighting": (ListedColormap(COLOURS), Normalize(-0.5, 5.5), "lighting"),
}
AXES = {"x": "width", "y": "depth", "z": "height"}
DOTS = {"s": 12, "edgecolors": GREY, "linewidths": 0.2}


def cylinder_with_pictures(points: np.ndarray, poses: Poses) -> Figure:
    """The map at an angle, and from above with the images of some of its points."""
    figure = Figure(figsize=(8, 3.3), layout="constrained")
    colours, norm, label = SCALES["azimuth"]
    style: dict[str, Any] = {"c": poses.azimuth, "cmap": colours, "norm": norm, **DOTS, "s": 22}
    x, y, z = upright(points, poses.elevation).T
    angled = figure.add_subplot(1, 2, 1, projection="3d")
    angled.scatter(x, y, z, depthshade=False, **style)
    angled.set(xticklabels=[], yticklabels=[], zticklabels=[], aspect="equal")
    _name_axes(angled)
    above, reach = figure.add_subplot(1, 2, 2), np.hypot(x, y).max()
    figure.colorbar(above.scatter(x, y, **style), label=label, ticks=range(0, 361, 90))
    for azimuth in np.unique(poses.azimuth)[::2]:
        row = np.lexsort((poses.lighting, abs(poses.elevation - 50), poses.azimuth != azimuth))[0]
        place = np.array([x[row], y[row]])
        picture = OffsetImage(poses.images[row], zoom=0.72, cmap="gray")
        outside = 1.5 * reach * place / np.linalg.norm(place)
        line = {"arrowstyle": "-", "color": GREY}
        above.add_artist(
            AnnotationBbox(picture, tuple(place), tuple(outside), pad=0, arrowprops=line)
        )
    limits = (-1.9 * reach, 1.9 * reach)
    above.set(xlabel="width", ylabel="depth (from above)", xlim=limits, ylim=limits, aspect="equal")
    return figure


def three_sides(points: np.ndarray, poses: Poses) -> Figure:
    """One map at an angle, from above and from the side, coloured by each property."""
    figure = Figure(figsize=(8, 7.8), layout="constrained")
    x, y, z = upright(points, poses.elevation).T
    for column, (name, (colours, norm, label)) in enumerate(SCALES.items(), start=1):
        style = {"c": getattr(poses, name), "cmap": colours, "norm": norm, **DOTS}
        angled = figure.add_subplot(3, 3, column, projection="3d")
        angled.scatter(x, y, z, depthshade=False, **style)
        angled.set(xticklabels=[], yticklabels=[], zticklabels=[], title=f"coloured by {name}")
        _name_axes(angled)
        angled.set_aspect("equal")
        for row, (vertical, title) in enumerate(
            ((y, "depth (from above)"), (z, "height (from the side)")), 1
        ):
            ax = figure.add_subplot(3, 3, 3 * row + column)
            dots = ax.scatter(x, vertical, **style)
            ax.set(xlabel="width", ylabel=title if column == 1 else "")
            ax.set_aspect("equal", adjustable="datalim")
        ticks = {"azimuth": range(0, 361, 90), "lighting": range(6)}.get(name)
        figure.colorbar(dots, ax=ax, location="bottom", label=label, ticks=ticks)
    return figure


def cylinders(maps: Mapping[str, tuple[np.ndarray, Poses]]) -> Figure:
    """Several maps side by side: from above by azimuth, and from the side by elevation."""
    figure, axes = panels(2, len(maps), height=5.6)
    for row, name, vertical in zip(
        axes.reshape(2, -1), ("azimuth", "elevation"), (1, 2), strict=True
    ):
        colours, norm, label = SCALES[name]
        for ax, (title, (points, poses)) in zip(row, maps.items(), strict=True):
            turned = upright(points, poses.elevation)
            ax.scatter(
                *turned[:, [0, vertical]].T, c=getattr(poses, name), cmap=colours, norm=norm, **DOTS
            )
            side = "depth (from above)" if vertical == 1 else "height (from the side)"
            ax.set(xlabel="width", ylabel=side, title=title if vertical == 1 else "")
            ax.set_aspect("equal", adjustable="datalim")
        figure.colorbar(ScalarMappable(norm, colours), ax=list(row), label=label)
    return figure


def upright(points: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    """Rotate, without stretching, so that z is the way that elevation moves the points."""
    centred = points - points.mean(axis=0)
    axis = centred.T @ (elevation - elevation.mean())
    axis /= np.linalg.norm(axis)
    across = np.linalg.svd(axis[None])[2][1:]
    return centred @ np.vstack([across, axis]).T


def _name_axes(angled: Axes) -> None:
    for axis, name in AXES.items():
        getattr(angled, f"set_{axis}label")(name, labelpad=-12)
