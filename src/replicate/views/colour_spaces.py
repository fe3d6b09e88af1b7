"""The colour spaces besides Lab and XYZ that the paper splits, as scikit-image defines them.

Each function takes sRGB (n, 3, h, w), as bytes or as floats from 0 to 1, and keeps that shape.
"""

import math

import torch
from torch import Tensor

from replicate.views.colour import WHITE, as_floats, mixed, perceived, rgb_to_xyz

YCBCR_FROM_RGB = ((65.481, 128.553, 24.966), (-37.797, -74.203, 112.0), (112.0, -93.786, -18.214))
YCBCR_OFFSETS = (16, 128, 128)
YIQ_FROM_RGB = (
    (0.299, 0.587, 0.114),
    (0.59590059, -0.27455667, -0.32134392),
    (0.21153661, -0.52273617, 0.31119955),
)
YDBDR_FROM_RGB = ((0.299, 0.587, 0.114), (-0.45, -0.883, 1.333), (-1.333, 1.116, 0.217))
# How much each stain absorbs of R, G and B (Ruifrok and Johnston 2001).
STAINS = ((0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (0.27, 0.57, 0.78))
DARKEST = 1e-6


def rgb_to_ycbcr(rgb: Tensor) -> Tensor:
    """Convert to ITU-R BT.601's Y, from 16 to 235, and Cb and Cr, from 16 to 240."""
    offsets = torch.tensor(YCBCR_OFFSETS, device=rgb.device)
    return mixed(as_floats(rgb), YCBCR_FROM_RGB) + offsets[:, None, None]


def rgb_to_yiq(rgb: Tensor) -> Tensor:
    """Convert to NTSC television's brightness and two colour differences."""
    return mixed(as_floats(rgb), YIQ_FROM_RGB)


def rgb_to_ydbdr(rgb: Tensor) -> Tensor:
    """Convert to SECAM television's brightness and two colour differences."""
    return mixed(as_floats(rgb), YDBDR_FROM_RGB)


def rgb_to_luv(rgb: Tensor) -> Tensor:
    """Convert to CIE Luv, which has Lab's lightness and two other channels of colour."""
    x, y, z = rgb_to_xyz(rgb).unbind(dim=1)
    lightness = 116 * perceived(y) - 16
    total = (x + 15 * y + 3 * z).clamp(min=1e-12)
    white_x, white_y, white_z = WHITE
    white_total = white_x + 15 * white_y + 3 * white_z
    u = 13 * lightness * 4 * (x / total - white_x / white_total)
    v = 13 * lightness * 9 * (y / total - white_y / white_total)
    return torch.stack([lightness, u, v], dim=1)


def rgb_to_hsv(rgb: Tensor) -> Tensor:
    """Convert to hue, saturation and value. Hue is an angle, in turns from red."""
    rgb = as_floats(rgb)
    red, green, blue = rgb.unbind(dim=1)
    value = rgb.amax(dim=1)
    chroma = value - rgb.amin(dim=1)
    divisor = torch.where(chroma > 0, chroma, 1)
    sixths = torch.where(value == green, 2 + (blue - red) / divisor, 4 + (red - green) / divisor)
    sixths = torch.where(value == red, (green - blue) / divisor, sixths)
    saturation = chroma / value.clamp(min=DARKEST)
    return torch.stack([sixths / 6 % 1, saturation, value], dim=1)


def rgb_to_hed(rgb: Tensor) -> Tensor:
    """Convert to the amounts of three stains of microscopy: haematoxylin, eosin and DAB."""
    absorbed = as_floats(rgb).clamp(min=DARKEST).log() / math.log(DARKEST)
    unmixing = torch.tensor(STAINS).inverse().T.tolist()
    return mixed(absorbed, unmixing).clamp(min=0)  # type: ignore[arg-type]
