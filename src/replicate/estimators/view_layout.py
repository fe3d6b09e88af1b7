"""How ``CMC`` gets its views out of what a user passes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel, PositiveInt
from sklearn.utils.validation import check_array, validate_data
from torch import Generator, Tensor

from replicate.devices import Device
from replicate.estimators.preparation import Preparation, fit_preparation
from replicate.estimators.readers.samples import InputForm, TableForm
from replicate.views import lab_views, random_crops, resized

STORED_SIDE, SIDE, SMALL_SIDE = 48, 32, 16
SMALLEST_AREA = 0.2


class ViewLayout(BaseModel):
    preparations: list[Preparation]  # one for each array
    lab: bool  # whether the one array is RGB, to be split into L and ab
    side: PositiveInt | None  # of the square pictures that the encoders read; None: as they come
    read_side: PositiveInt | None = None  # after training, for lean encoders; None: there are none

    @property
    def channels(self) -> list[int]:
        return [1, 2] if self.lab else [inputs.channels for inputs in self.preparations]

    @property
    def has_pictures(self) -> bool:
        return any(inputs.size for inputs in self.preparations)

    def is_picture(self, view: int) -> bool:
        return self.lab or self.preparations[view].size is not None

    def stored(self, arrays: list[np.ndarray], device: Device = "cpu") -> list[Tensor]:
        """Each view of all the samples, before any crop."""
        if len(arrays) != len(self.preparations):
            raise ValueError(f"need {len(self.preparations)} arrays, as at fit, got {len(arrays)}")
        if not self.lab:
            pairs = zip(self.preparations, arrays, strict=True)
            return [prepare(array).to(device) for prepare, array in pairs]
        colours = self.preparations[0].parts(arrays[0])
        parts = (lab_views(rgb.to(device).clamp(0, 1)) for rgb in colours)
        halved = ([view.half() for view in views] for views in parts)
        return [torch.cat(of_view) for of_view in zip(*halved, strict=True)]

    @property
    def is_cropped(self) -> bool:
        """Only if all views are pictures: a row might describe the whole."""
        return self.side is not None and all(inputs.size for inputs in self.preparations)

    def whole(self, stored: list[Tensor]) -> list[Tensor]:
        side = self.read_side or self.side
        return [resized(v.float(), side) if side and v.ndim == 4 else v.float() for v in stored]

    def cropped(self, stored: list[Tensor], generator: Generator) -> list[Tensor]:
        """A crop and flip for each view."""
        if self.side is None or not self.is_cropped:
            return self.whole(stored)
        return [random_crops(v.float(), self.side, SMALLEST_AREA, generator) for v in stored]


def as_arrays(cmc: Any, views: Any, reset: bool, least: int) -> list[np.ndarray]:
    """One array of RGB images, or an array for each view, all finite and of one length."""
    checks = {"allow_nd": True, "ensure_min_samples": least}
    is_list = isinstance(views, list | tuple) and cmc.view_widths is None
    if is_list and views and all(getattr(view, "shape", ())[2:] == (3,) for view in views):
        views, is_list = np.stack(views), False  # each is one RGB image, and not a view
    if reset:
        cmc.inputs_ = list(map(_form_of, views)) if is_list else None
    if is_list:
        _check_frames(views, cmc.inputs_ or [])
        arrays = [check_array(v, input_name=f"view {n + 1}", **checks) for n, v in enumerate(views)]
        if len(arrays) < 2:
            raise ValueError(f"a list needs at least 2 views, got {len(arrays)}")
        if len({len(array) for array in arrays}) > 1:
            lengths = ", ".join(str(len(array)) for array in arrays)
            raise ValueError(f"the views must have the same number of samples, got {lengths}")
        return arrays
    array = validate_data(cmc, views, reset=reset, **checks)
    if cmc.view_widths is None:
        if array.ndim != 4 or array.shape[3] != 3:
            raise ValueError(
                f"an array of shape {array.shape} is not RGB images (n, H, W, 3): "
                "pass a list of views, or set view_widths"
            )
        return [array]
    widths = np.atleast_1d(cmc.view_widths).tolist()
    usable = len(widths) > 1 and all(isinstance(w, int) and w > 0 for w in widths)
    if not usable or array.shape[1:] != (sum(widths),):
        raise ValueError(
            f"view_widths must be 2 or more positive numbers that add up to the table's width: "
            f"got {widths} for shape {array.shape}"
        )
    return np.split(array, np.cumsum(widths)[:-1], axis=1)


def _form_of(view: Any) -> TableForm | None:
    named = isinstance(view, pd.DataFrame) and all(isinstance(c, str) for c in view.columns)
    return TableForm(list(view.columns), None) if named else None


def _check_frames(views: Sequence[Any], forms: Sequence[InputForm]) -> None:
    """Data frames say what their rows and columns are, so a mix-up can be caught."""
    for number, (form, fitted) in enumerate(zip(map(_form_of, views), forms, strict=False), 1):
        if form and isinstance(fitted, TableForm) and form.columns != fitted.columns:
            raise ValueError(f"view {number} needs the columns of fit, in order: {fitted.columns}")
    rows = [view.index for view in views if isinstance(view, pd.DataFrame)]
    if any(not index.equals(rows[0]) and set(index) == set(rows[0]) for index in rows[1:]):
        raise ValueError("the views have the same index in different orders: sort them alike")


def fit_layout(arrays: list[np.ndarray], default_networks: bool) -> ViewLayout:
    sides = {side for array in arrays for side in array.shape[1:3] if array.ndim > 2}
    side: int | None
    if default_networks and sides:
        side, stored = SIDE if max(sides) > SMALL_SIDE else SMALL_SIDE, min(max(sides), STORED_SIDE)
        preparations = [fit_preparation(array, (stored, stored)) for array in arrays]
    else:  # a user's encoders get the pictures' own size, so only equal squares can be cropped
        side = sides.pop() if len(sides) == 1 else None
        preparations = [fit_preparation(array) for array in arrays]
    if len(arrays) == 1:  # colours need 0 for black and 1 for white
        (rgb,), black = preparations, min(0.0, float(arrays[0].min()))
        rgb.centre, rgb.weight = [black] * 3, [1 / (rgb.largest - black)] * 3
        if all(np.array_equal(picture[..., 1:], picture[..., :2]) for picture in arrays[0]):
            raise ValueError("the pictures are all grey, so there is no colour view to contrast")
    layout = ViewLayout(preparations=preparations, lab=len(arrays) == 1, side=side)
    if (
        default_networks and side
    ):  # crops enlarge what they show, so whole pictures are enlarged too
        layout.read_side = side * 3 // 2 if layout.is_cropped else side
    return layout
