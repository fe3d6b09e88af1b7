"""One look for every figure, in colours that colour-blind readers can tell apart."""

import io
from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
from cycler import cycler
from matplotlib.figure import Figure
from PIL import Image

# Okabe and Ito's palette
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
GREY = "#666666"
GROUP_COLOURS = (*COLOURS, "#F0E442", "#000000", "#882255", GREY)
COORDINATES = ("first coordinate", "second coordinate")
WIDTH = 8.0  # inches: the text column


def use_style() -> None:
    mpl.rc("font", size=10)
    mpl.rc("axes", titlesize=10, prop_cycle=cycler(color=COLOURS))
    mpl.rc("axes.spines", top=False, right=False)
    mpl.rc("legend", frameon=False, fontsize=9)
    mpl.rc("xtick", labelsize=8)
    mpl.rc("ytick", labelsize=8)


def panels(
    rows: int = 1, columns: int = 1, height: float = 3.2, width: float = WIDTH, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A figure and its axes, in reading order."""
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def as_png(figure: Figure) -> bytes:
    """On white. A figure with no colour pictures is cut to 256 colours, and a third of the size."""
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=120, facecolor="white")
    picture = Image.open(full).convert("RGB")
    if not any(len(image.get_shape()) == 3 for ax in figure.axes for image in ax.images):
        picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    picture.save(small, "PNG")
    return small.getvalue()


def picture_rows(
    rows: Mapping[str, np.ndarray], titles: list[str] | None = None, **style: Any
) -> Figure:
    """Labelled rows of pictures, each of shape (n, height, width) or (n, height, width, 3)."""
    count, height, width = next(iter(rows.values())).shape[:3]
    cell = min(1.1, (WIDTH - 1) / count)
    size = {"width": cell * count + 1, "height": cell * len(rows) * height / width + 0.35}
    figure, axes = panels(len(rows), count, **size)
    for row, (label, pictures) in zip(axes.reshape(-1, count), rows.items(), strict=True):
        for ax, picture in zip(row, pictures, strict=True):
            ax.imshow(picture, **{"cmap": "gray", "interpolation": "nearest"} | style)
            ax.set(xticks=[], yticks=[])
            ax.spines[:].set(visible=True, color="#bbbbbb")
        row[0].set_ylabel(label, rotation=0, ha="right", va="center", fontsize=9)
    for ax, title in zip(axes, titles or [], strict=False):
        ax.set_title(title, fontsize=9)
    return figure
