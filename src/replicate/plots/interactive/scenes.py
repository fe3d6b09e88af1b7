"""A plotly figure with controls, and a scene for every way to set them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

Spec = dict[str, Any]  # part of a figure, in plotly's schema


@dataclass(frozen=True)
class Control:
    label: str
    options: Sequence[str]
    kind: Literal["slider", "player", "choice"]  # a player is a slider that can run by itself
    start: int = -1


def scenes(controls: Sequence[Control], scene: Callable[..., Spec], **extras: Any) -> str:
    """As JSON. ``scene`` takes an index for each control, and gives ``data`` and ``layout``."""
    settings = product(*(range(len(control.options)) for control in controls))
    drawn = {",".join(map(str, indices)): scene(*indices) for indices in settings}
    whole = {"controls": list(map(asdict, controls)), "scenes": drawn} | extras
    return json.dumps(whole, separators=(",", ":"), default=_rounded, allow_nan=False)


def plane(across: str, up: str, span: Sequence[Sequence[float]] | None = None) -> Spec:
    """Axes with equal units."""
    xaxis, yaxis = (
        {"title": {"text": title}, "zeroline": False} | ({"range": limits} if limits else {})
        for title, limits in zip((across, up), span or (None, None), strict=True)
    )
    return {"xaxis": xaxis, "yaxis": yaxis | {"scaleanchor": "x"}}


def colour_scale(name: str) -> list[tuple[float, str]]:
    return [(place / 16, to_hex(colormaps[name](place / 16))) for place in range(17)]


def _rounded(array: np.ndarray) -> list[Any]:
    """Four digits of the largest value, which is finer than a screen."""
    if array.dtype.kind != "f":
        return array.tolist()
    digits = 3 - int(np.floor(np.log10(np.abs(array).max() or 1)))
    return array.astype(float).round(digits).tolist()
