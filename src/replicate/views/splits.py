"""Other ways than L and ab to split a picture's colours into two views."""

from collections.abc import Callable

import torch
from torch import Tensor

from replicate.errors import InputError
from replicate.views import colour, colour_spaces
from replicate.views.colour import AB_SCALE, L_CENTRE, L_SCALE

Convert = Callable[[Tensor], list[Tensor]]  # from pictures to their views

CONVERSIONS = {
    "Lab": colour.rgb_to_lab,
    "Luv": colour_spaces.rgb_to_luv,
    "YCbCr": colour_spaces.rgb_to_ycbcr,
    "YIQ": colour_spaces.rgb_to_yiq,
    "YDbDr": colour_spaces.rgb_to_ydbdr,
    "HED": colour_spaces.rgb_to_hed,
    "HSV": colour_spaces.rgb_to_hsv,
    "RGB": colour.as_floats,
    "XYZ": colour.rgb_to_xyz,
}
# For each colour space: the names of its channels, with their rough centre and spread.
SPACES: dict[str, dict[str, tuple[float, float]]] = {
    "Lab": {"L": (L_CENTRE, L_SCALE), "a": (0, AB_SCALE), "b": (0, AB_SCALE)},
    "Luv": {"L": (L_CENTRE, L_SCALE), "u": (0, 20), "v": (0, 20)},
    "YCbCr": {"Y": (120, 55), "Cb": (128, 15), "Cr": (128, 15)},
    "YIQ": {"Y": (0.45, 0.25), "I": (0, 0.08), "Q": (0, 0.03)},
    "YDbDr": {"Y": (0.45, 0.25), "Db": (0, 0.16), "Dr": (0, 0.16)},
    "HED": {"H": (0.12, 0.22), "E": (0, 0.04), "D": (0.12, 0.18)},
    "HSV": {"H": (0.3, 0.25), "S": (0.3, 0.25), "V": (0.5, 0.25)},
    "RGB": {"R": (0.45, 0.25), "G": (0.45, 0.25), "B": (0.45, 0.25)},
    "XYZ": {"X": (0.22, 0.22), "Y": (0.22, 0.22), "Z": (0.22, 0.25)},
}
# Every way to take one channel from the other two, such as "Y/CbCr": its space, and that channel.
SPLITS = {
    f"{name}/{space.replace(name, '')}": (space, channel)
    for space, names in SPACES.items()
    for channel, name in enumerate(names)
}


def split_views(rgb: Tensor, split: str) -> list[Tensor]:
    """Return one channel (n, 1, h, w) and the other two (n, 2, h, w), with spreads near 1."""
    if split not in SPLITS:
        raise InputError(f"unknown split {split!r}: choose from {', '.join(SPLITS)}")
    space, alone = SPLITS[split]
    values = CONVERSIONS[space](rgb)
    channels = []
    for channel, (centre, spread) in enumerate(SPACES[space].values()):
        channels.append((values[:, channel] - centre) / spread)
    single = channels.pop(alone)
    return [single[:, None], torch.stack(channels, dim=1)]


def standardised(convert: Convert, rgb: Tensor) -> Convert:
    """Wrap ``convert``, so that on these images each channel has mean 0 and variance 1."""
    return _transformed(convert, [_standardising(view) for view in convert(rgb)])


def whitened(convert: Convert, rgb: Tensor) -> Convert:
    """Wrap ``convert``, so that on these images a view's channels are uncorrelated, of variance 1.

    That changes no view's information, but shows the small difference between two like channels.
    """
    return _transformed(convert, [_whitening(view) for view in convert(rgb)])


def _transformed(convert: Convert, transforms: list[tuple[Tensor, Tensor]]) -> Convert:
    """Wrap ``convert``, to take a centre from each view's channels and mix them by a matrix."""

    def convert_and_transform(images: Tensor) -> list[Tensor]:
        views = []
        for view, (centre, matrix) in zip(convert(images), transforms, strict=True):
            centred = view - centre.to(view.device)
            views.append(torch.einsum("dc,nchw->ndhw", matrix.to(view.device), centred))
        return views

    return convert_and_transform


def _standardising(view: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean of a view's channels, and their inverse spreads on a diagonal."""
    variances, means = torch.var_mean(view, dim=(0, 2, 3))
    return means[:, None, None], torch.diag((variances + 1e-6).rsqrt())


def _whitening(view: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean of a view's channels, and the inverse square root of their covariance."""
    pixels = view.transpose(0, 1).flatten(1).double()  # (channels, n * h * w)
    variances, axes = torch.linalg.eigh(torch.atleast_2d(pixels.cov()))
    matrix = axes * (variances + 1e-6).rsqrt() @ axes.T
    return pixels.mean(dim=1).float()[:, None, None], matrix.float()
