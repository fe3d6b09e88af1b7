"""Diagrams of the siamese pair, and of a network as it really is."""

from functools import partial

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from torch import nn

from replicate.plots.style import GREY, panels


def box(ax: Axes, x: float, y: float, text: str, *sources: Text, colour: str = "white") -> Text:
    """A labelled box, with an arrow from each of the source boxes."""
    frame = {"boxstyle": "round,pad=0.5", "edgecolor": GREY, "facecolor": colour}
    made = ax.text(x, y, text, ha="center", va="center", bbox=frame)
    for source in sources:
        ends = {"patchA": source.get_bbox_patch(), "patchB": made.get_bbox_patch()}
        ax.annotate("", (x, y), source.get_position(), arrowprops=ends | {"arrowstyle": "->"})
    return made


def siamese_diagram() -> Figure:
    figure, (ax,) = panels(height=2.3)
    node = partial(box, ax)
    points = []
    for n, y in ((1, 1), (2, -1)):
        network = node(2, y, "network $f$", node(0, y, f"image $x_{n}$"), colour="#d6e9f5")
        points.append(node(4, y, f"point $z_{n}$", network))
    ax.plot([2, 2], [-0.65, 0.65], ":", color=GREY)
    ax.text(1.9, 0, "the same\nweights $W$", ha="right", va="center", color=GREY, size=9)
    label = node(8, 1, "the graph's label $Y$:\nsimilar or not?", colour="#fbeccc")
    node(8, -0.5, "loss $L$:\npull or push", node(5.8, 0, "distance $D$", *points), label)
    ax.set(xlim=(-0.8, 9.3), ylim=(-1.4, 1.5))
    ax.set_axis_off()
    return figure


@torch.no_grad()
def network_diagram(network: nn.Sequential, image: np.ndarray) -> Figure:
    """What each layer makes of one image. A layer that keeps the size joins the one before."""
    values = torch.as_tensor(image[None]).to(next(network.parameters()).device)
    stages = [("input", values)]
    for layer in network:
        name, before, values = type(layer).__name__, values, layer(values)
        if values.numel() != before.numel() or list(layer.parameters()):
            stages.append((name, values))
        elif not isinstance(layer, nn.Flatten):
            stages[-1] = (f"{stages[-1][0]}, {name}", values)
    figure, (ax,) = panels(height=2.4)
    left = 0.0
    for name, output in stages:
        tiles, limit = _tiles(output[0].cpu().numpy()), float(output.abs().max())
        middle, half = (
            left + max(0.4, tiles.shape[1] / len(tiles) / 2),
            tiles.shape[1] / len(tiles) / 2,
        )
        ax.imshow(
            tiles, "RdBu_r", vmin=-limit, vmax=limit, extent=(middle - half, middle + half, 0, 1)
        )
        ax.text(
            middle, 1.05, f"{name}\n{' x '.join(map(str, output.shape[1:]))}", ha="center", size=9
        )
        ax.text(left - 0.1, 0.5, "→" if left else "", size=14, ha="center", va="center")
        left += 2 * (middle - left) + 0.2
    ax.set(xlim=(0, left - 0.2), ylim=(0, 1.3))
    ax.set_axis_off()
    return figure


def _tiles(output: np.ndarray) -> np.ndarray:
    """Maps in a grid, or single numbers in the middle of columns of ten."""
    if output.ndim == 1 or output.shape[1] == 1:
        blanks = -output.size % 10
        filled = np.pad(output.ravel(), (blanks // 2, blanks - blanks // 2), constant_values=np.nan)
        return filled.reshape(-1, 10).T
    side = int(np.ceil(np.sqrt(len(output))))
    framed = np.pad(output, ((0, -len(output) % side), (0, 1), (0, 1)), constant_values=np.nan)
    return np.block([list(row) for row in framed.reshape(-1, side, *framed.shape[1:])])
