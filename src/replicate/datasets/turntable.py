"""A stand-in for NORB: toy airplanes made of ellipsoids, rendered in NORB's 972 conditions."""

from itertools import product

import numpy as np

from replicate.datasets.norb import POSES
from replicate.datasets.storage import Arrays, Dataset, load_stand_in

SIZE = 48
WING_SPANS = {0: 0.7, 2: 0.55, 3: 0.8}  # by instance, numbered like the real airplanes
LAMPS = np.array([(0, 0, 1), (1, 0, 1), (-1, 0, 1), (0, 1, 1), (1, 1, 0.5), (-1, 1, 0.5)])


def norb_stand_in() -> Dataset:
    """The columns of ``load_norb``, with rendered images of 48x48 pixels."""
    return load_stand_in("norb", _render_all)


def turning_toy(headings: np.ndarray, lamps: np.ndarray) -> np.ndarray:
    """A frame (48, 48) of one toy for each heading in degrees, under that frame's lamp."""
    frames = zip(headings, lamps, strict=True)
    return np.array([_render(WING_SPANS[0], heading, 40)[lamp] for heading, lamp in frames])


def _render_all() -> Arrays:
    poses = list(product(WING_SPANS, POSES["azimuth"], POSES["elevation"]))
    images = [_render(WING_SPANS[toy], azimuth, elevation) for toy, azimuth, elevation in poses]
    rows = np.array(list(product(WING_SPANS, *POSES.values())), dtype=np.int64)
    columns = dict(zip(["instance", *POSES], rows.T.copy(), strict=True))
    return {"images": np.concatenate(images), **columns}


def _render(span: float, azimuth: float, elevation: float) -> np.ndarray:
    """One pose under each lamp, by casting parallel rays at the ellipsoids."""
    parts = [  # centre and semi-axes of the body, wings, tailplane and fin
        ((0, 0, 0), (0.8, 0.16, 0.16)),
        ((0.2, 0, 0), (0.2, span, 0.05)),
        ((-0.65, 0, 0), (0.1, 0.3, 0.04)),
        ((-0.62, 0, 0.2), (0.12, 0.05, 0.25)),
    ]
    turn, tilt = np.radians([azimuth, elevation])
    to_camera = np.array([np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), np.sin(tilt)])
    right = np.array([-np.sin(turn), np.cos(turn), 0])
    up = np.cross(to_camera, right)
    across, along = np.meshgrid(np.linspace(-1.2, 1.2, SIZE), np.linspace(1.2, -1.2, SIZE))
    rays = across[..., None] * right + along[..., None] * up  # (SIZE, SIZE, 3)
    nearest = np.full((SIZE, SIZE), -np.inf)
    normal = np.tile(to_camera, (SIZE, SIZE, 1))
    for centre, axes in np.array(parts):
        origin, direction = (rays - centre) / axes, to_camera / axes
        a, b, c = direction @ direction, origin @ direction, np.square(origin).sum(-1) - 1
        discriminant = b * b - a * c
        height = (-b + np.sqrt(discriminant.clip(0))) / a
        hit = (discriminant > 0) & (height > nearest)
        nearest[hit] = height[hit]
        normal[hit] = ((origin + height[..., None] * direction) / axes)[hit]
    normal /= np.linalg.norm(normal, axis=-1, keepdims=True)
    lamps = LAMPS / np.linalg.norm(LAMPS, axis=1, keepdims=True) @ [right, up, to_camera]
    shade = np.where(np.isfinite(nearest)[..., None], 0.1 + 0.5 * (normal @ lamps.T).clip(0), 0.9)
    return (255 * shade * np.linspace(1, 0.6, len(LAMPS))).transpose(2, 0, 1).astype(np.uint8)
