"""Figures of three-dimensional maps of poses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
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


def cylinders(maps: Mapping[str, np.ndarray], poses: Poses) -> Figure:
    """A row for each map: from above by azimuth, and from the side by elevation and lighting."""
    figure, axes = panels(len(maps), 3, height=2.3 * len(maps) + 0.9)
    for column, (name, (colours, norm, label)) in zip(
        axes.reshape(-1, 3).T, SCALES.items(), strict=True
    ):
        for ax, (title, points) in zip(column, maps.items(), strict=True):
            seen = upright(points, poses.elevation)[:, [0, 1 if name == "azimuth" else 2]]
            dots = ax.scatter(*seen.T, c=getattr(poses, name), cmap=colours, norm=norm, **DOTS)
            ax.set_aspect("equal", adjustable="datalim")
            ax.set_ylabel(title if name == "azimuth" else "")
        column[0].set_title("from above" if name == "azimuth" else "from the side")
        ticks = {"azimuth": range(0, 361, 90), "lighting": range(6)}.get(name)
        figure.colorbar(dots, ax=ax, location="bottom", label=label, ticks=ticks)
    return figure


def upright(points: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    """Rotate, without stretching, so that z is the way that elevation moves the points."""
    centred = np.pad(points - points.mean(axis=0), ((0, 0), (0, 2)))[:, :3]  # a flat map too
    axis = centred.T @ (elevation - elevation.mean())
    axis /= np.linalg.norm(axis)
    level = centred - np.outer(centred @ axis, axis)
    across = np.linalg.svd(level, full_matrices=False)[2][:2]  # the widest way first
    return np.column_stack([level @ across.T, centred @ axis])


def _name_axes(angled: Axes) -> None:
    for axis, name in AXES.items():
        getattr(angled, f"set_{axis}label")(name, labelpad=-12)
