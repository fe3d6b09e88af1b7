"""Diagrams of the siamese pair, and of a network as it really is."""

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.text import Text
from torch import nn

from replicate.plots.style import GREY, panels


def siamese_diagram() -> Figure:
    figure, (ax,) = panels(height=2.3)
    box = {"boxstyle": "round,pad=0.5", "edgecolor": GREY, "facecolor": "white"}

    def node(x: float, y: float, text: str, *sources: Text, colour: str = "white") -> Text:
        made = ax.text(x, y, text, ha="center", va="center", bbox=box | {"facecolor": colour})
        for source in sources:
            ends = {"patchA": source.get_bbox_patch(), "patchB": made.get_bbox_patch()}
            ax.annotate("", (x, y), source.get_position(), arrowprops=ends | {"arrowstyle": "->"})
        return made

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
    figure, axes = panels(1, len(stages), height=2.6)
    figure.get_layout_engine().set(wspace=0.2)  # type: ignore[union-attr,call-arg]
    for ax, (name, output) in zip(axes, stages, strict=True):
        limit = float(output.abs().max())
        ax.imshow(_tiles(output[0].cpu().numpy()), cmap="RdBu_r", vmin=-limit, vmax=limit)
        ax.set(xticks=[], yticks=[], title=f"{name}\n{' x '.join(map(str, output.shape[1:]))}")
        ax.spines[:].set_visible(False)
        if ax is not axes[0]:
            ax.text(-0.15, 0.5, "→", size=14, ha="center", va="center", transform=ax.transAxes)
    return figure


def _tiles(output: np.ndarray) -> np.ndarray:
    maps = output if output.ndim == 3 else output.reshape(-1, 1, 1)
    side, gap = int(np.ceil(np.sqrt(len(maps)))), int(maps.shape[1] > 1)
    framed = np.pad(maps, ((0, -len(maps) % side), (0, gap), (0, gap)), constant_values=np.nan)
    return np.block([list(row) for row in framed.reshape(-1, side, *framed.shape[1:])])
