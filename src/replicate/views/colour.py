"""Colour spaces, as batched tensor operations."""

import torch
from torch import Tensor

Weights = tuple[float, float, float]
Matrix = tuple[Weights, Weights, Weights]

# Linear sRGB to CIE XYZ, and the D65 white point, as in scikit-image.
XYZ_FROM_RGB = (
    (0.412453, 0.357580, 0.180423),
    (0.212671, 0.715160, 0.072169),
    (0.019334, 0.119193, 0.950227),
)
WHITE = (0.95047, 1.0, 1.08883)
FOOT = 0.008856  # the share of white under which the curve of perception is straight
# The rough centre and spread of the channels, in photographs.
L_CENTRE = 50
L_SCALE = 25
AB_SCALE = 15


def as_floats(rgb: Tensor) -> Tensor:
    """Return RGB images (n, 3, height, width) from 0 to 1, whether they were bytes or floats."""
    if rgb.ndim != 4 or rgb.shape[1] != 3:
        raise ValueError(f"need RGB images of shape (n, 3, height, width), got {tuple(rgb.shape)}")
    return rgb / 255 if rgb.dtype == torch.uint8 else rgb


def weighted_sum(rgb: Tensor, weights: Weights) -> Tensor:
    """Mix the three channels of images (n, 3, h, w) into one, of shape (n, h, w)."""
    red, green, blue = rgb.unbind(dim=1)
    return weights[0] * red + weights[1] * green + weights[2] * blue


def mixed(rgb: Tensor, matrix: Matrix) -> Tensor:
    """Mix the channels of images (n, 3, h, w) into three others, one for each row of weights."""
    return torch.stack([weighted_sum(rgb, weights) for weights in matrix], dim=1)


def intensity(srgb: Tensor) -> Tensor:
    """Return the light's intensity that each sRGB value from 0 to 1 stands for."""
    return torch.where(srgb > 0.04045, ((srgb + 0.055) / 1.055) ** 2.4, srgb / 12.92)


def rgb_to_xyz(rgb: Tensor) -> Tensor:
    """Convert sRGB to CIE XYZ, which is linear in the light's intensity."""
    floats = as_floats(rgb)
    if rgb.dtype != torch.uint8:
        return mixed(intensity(floats), XYZ_FROM_RGB)
    of_each_byte = intensity(torch.arange(256, device=rgb.device) / 255)  # a table is much faster
    linear = of_each_byte.index_select(0, rgb.flatten().int())
    return mixed(linear.view(rgb.shape), XYZ_FROM_RGB)


def perceived(share_of_white: Tensor) -> Tensor:
    """Return CIE's curve from intensity to perception: a cube root, with a straight foot."""
    above_foot = share_of_white.clamp(min=FOOT)
    cube_root = (above_foot.log() / 3).exp()  # twice as fast as a power
    return cube_root - 7.787 * (above_foot - share_of_white)


def rgb_to_lab(rgb: Tensor) -> Tensor:
    """Convert sRGB (n, 3, height, width), as bytes or as floats from 0 to 1, to CIE Lab.

    L runs from 0 to 100. a (green to red) and b (blue to yellow) stay within about 110 of 0.
    """
    channels = zip(rgb_to_xyz(rgb).unbind(dim=1), WHITE, strict=True)
    x, y, z = [perceived(channel / white) for channel, white in channels]
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], dim=1)


def lab_views(rgb: Tensor) -> list[Tensor]:
    """Return the views L (n, 1, h, w) and ab (n, 2, h, w), each scaled to a spread of about 1."""
    lab = rgb_to_lab(rgb)
    return [(lab[:, :1] - L_CENTRE) / L_SCALE, lab[:, 1:] / AB_SCALE]
