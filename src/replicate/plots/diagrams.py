"""The information diagram of up to four views."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from scipy.ndimage import distance_transform_edt

from replicate.datasets.factors import SUBSETS, VIEWS
from replicate.plots.style import GREY, panels

# Venn's diagrams, by number of views: each ellipse's centre, size and tilt, and its name's place.
SHAPES = {
    2: [((0.37, 0.47), (0.55, 0.55), 0, (0.2, 0.77)), ((0.63, 0.47), (0.55, 0.55), 0, (0.8, 0.77))],
    3: [
        ((0.5, 0.59), (0.5, 0.5), 0, (0.26, 0.8)),
        ((0.37, 0.36), (0.5, 0.5), 0, (0.08, 0.25)),
        ((0.63, 0.36), (0.5, 0.5), 0, (0.92, 0.25)),
    ],
    4: [
        ((0.35, 0.4), (0.72, 0.45), 140, (0.05, 0.68)),
        ((0.45, 0.5), (0.72, 0.45), 140, (0.25, 0.82)),
        ((0.55, 0.5), (0.72, 0.45), 40, (0.75, 0.82)),
        ((0.65, 0.4), (0.72, 0.45), 40, (0.95, 0.68)),
    ],
}
PIXELS = 500


def information_diagrams(
    diagrams: Mapping[str, Sequence[float]], most: float, digits: str = "g"
) -> Figure:
    """Under each title, a value from 0 to ``most`` in each region, in the order of SUBSETS."""
    figure, axes = panels(1, len(diagrams), height=3.3)
    regions = list(regions_of(VIEWS).values())
    middles = list(map(middle_of, regions))
    for ax, (title, values) in zip(axes, diagrams.items(), strict=True):
        shades = np.select(regions, [float(value) for value in values], np.nan)
        ax.imshow(shades, "Blues", vmin=0, vmax=1.1 * most, origin="lower", extent=(0, 1, 0, 1))
        for (x, y), value in zip(middles, values, strict=True):
            colour = "white" if value > 0.6 * most else "black"
            ax.text(x, y, format(value, digits), ha="center", va="center", color=colour, size=8)
        for view, (*_, (x, y)) in enumerate(SHAPES[VIEWS]):
            ax.add_patch(_ellipse(VIEWS, view))
            ax.text(x, y, f"$V_{view + 1}$", ha="center", va="center")
        ax.set(title=title, ylim=(0.08, 0.88))
        ax.axis("off")
    return figure


def regions_of(views: int) -> dict[tuple[int, ...], np.ndarray]:
    """For each set of views, the pixels of the unit square that lie in those ellipses alone."""
    steps = np.linspace(0, 1, PIXELS)
    points = np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
    to_circles = [_ellipse(views, view).get_patch_transform().inverted() for view in range(views)]
    inside = [np.hypot(*unbend.transform(points).T) < 1 for unbend in to_circles]
    codes = (2 ** np.arange(views) @ np.array(inside)).reshape(PIXELS, PIXELS)
    return {seen: codes == sum(2**view for view in seen) for seen in SUBSETS if max(seen) < views}


def middle_of(region: np.ndarray) -> tuple[float, float]:
    row, column = divmod(int(np.argmax(distance_transform_edt(region))), PIXELS)
    return column / (PIXELS - 1), row / (PIXELS - 1)


def _ellipse(views: int, view: int) -> Ellipse:
    centre, size, tilt, _ = SHAPES[views][view]
    return Ellipse(centre, *size, angle=tilt, fill=False, edgecolor=GREY, linewidth=0.8)
