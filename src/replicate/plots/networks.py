"""Figures of what is inside a network."""

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import nn

from replicate.plots.style import panels


@torch.no_grad()
def layer_outputs(network: nn.Sequential, image: np.ndarray) -> Figure:
    """One image (1, 32, 32) on its way through the MNIST network."""
    stages = {"input": 0, "convolution 6x6": 1, "pooling 3x3": 3, "convolution 9x9": 5, "linear": 7}
    figure, axes = panels(1, len(stages), height=3.2, width_ratios=[3, 4, 4, 3, 2])
    for ax, (name, depth) in zip(axes, stages.items(), strict=True):
        output = network[:depth](torch.as_tensor(image[None]))[0].numpy()
        maps = output if output.ndim == 3 else output[:, None, None]
        limit = np.abs(maps).max()
        ax.imshow(_tiles(maps, 3 if len(maps) > 2 else 1), cmap="RdBu_r", vmin=-limit, vmax=limit)
        ax.set_title(f"{name}\n{' x '.join(map(str, output.shape))}", fontsize=9)
        ax.set_axis_off()
    return figure


def weight_pictures(units: np.ndarray, mask: np.ndarray) -> Figure:
    """Each unit's weights on one colour scale, strongest first, with the mask's outline."""
    figure, axes = panels(3, 7, height=3.4)
    order = np.argsort(-np.abs(units).mean(axis=(1, 2)))
    limit = np.percentile(np.abs(units), 99.8)
    for ax, unit in zip(axes, units[order], strict=False):
        picture = ax.imshow(unit, cmap="RdBu_r", vmin=-limit, vmax=limit)
        ax.contour(mask, levels=[0.5], colors="black", linewidths=0.3)
    for ax in axes:
        ax.set_axis_off()
    figure.colorbar(picture, ax=list(axes), label="weight", shrink=0.8, extend="both")
    return figure


def _tiles(maps: np.ndarray, columns: int) -> np.ndarray:
    gap = int(maps.shape[1] > 1)
    framed = np.pad(maps, ((0, 0), (0, gap), (0, gap)), constant_values=np.nan)
    return np.vstack(
        [np.hstack(list(row)) for row in framed.reshape(-1, columns, *framed.shape[1:])]
    )
