"""Colour splits, patches, surface normals and optical flow."""

import itertools

import numpy as np
import pytest
import torch
from skimage import color, data, registration
from sklearn.linear_model import LinearRegression

from replicate.views import lab_views
from replicate.views.flow import optical_flow
from replicate.views.geometry import surface_normals
from replicate.views.patches import distant_patches, nearby_patches
from replicate.views.splits import CONVERSIONS, SPLITS, split_views, standardised, whitened

PHOTOGRAPH = data.astronaut()[::8, ::8]
RGB = torch.tensor(PHOTOGRAPH).permute(2, 0, 1)[None]


def coordinates(count, height, width):
    """Images whose two channels hold each pixel's row and column."""
    grid = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    return torch.stack(grid).expand(count, -1, -1, -1)


def in_space(picture, space):
    if space == "RGB":
        return picture / 255
    return getattr(color, f"rgb2{space.lower()}")(picture)


@pytest.mark.parametrize("rgb", [RGB, RGB / 255], ids=["bytes", "floats"])
@pytest.mark.parametrize("space", CONVERSIONS)
def test_a_colour_space_equals_scikit_images(space, rgb):
    ours = CONVERSIONS[space](rgb)[0].permute(1, 2, 0)
    np.testing.assert_allclose(ours, in_space(PHOTOGRAPH, space), atol=1e-3)


@pytest.mark.parametrize("space", CONVERSIONS)
def test_black_white_grey_and_pure_colours_equal_scikit_images(space):
    corners = np.array([list(itertools.product([0, 128, 255], repeat=3))], np.uint8)
    ours = CONVERSIONS[space](torch.as_tensor(corners).permute(2, 0, 1)[None])
    np.testing.assert_allclose(ours[0].permute(1, 2, 0), in_space(corners, space), atol=1e-3)


def test_standardising_scales_each_channel_and_mixes_none():
    convert = standardised(lambda rgb: split_views(rgb, "R/GB"), RGB)
    for view, before in zip(convert(RGB), split_views(RGB, "R/GB"), strict=True):
        spread, mean = torch.std_mean(before, dim=(0, 2, 3), keepdim=True)
        torch.testing.assert_close(view, (before - mean) / spread, atol=1e-4, rtol=0)


@pytest.mark.parametrize("split", SPLITS)
def test_a_split_holds_the_channels_that_it_names(split):
    space, alone = SPLITS[split]
    channels = in_space(PHOTOGRAPH, space).reshape(-1, 3).T
    expected = channels[[alone, *sorted({0, 1, 2} - {alone})]]
    ours = torch.cat(split_views(RGB, split), dim=1)[0].flatten(1)
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(ours, expected, strict=True)) > 0.9999


@pytest.mark.parametrize("split", ["L/ab", "R/GB"])
def test_whitening_evens_out_each_view_and_keeps_the_views_apart(split):
    convert = whitened(lambda rgb: split_views(rgb, split), RGB)
    for view, before in zip(convert(RGB), split_views(RGB, split), strict=True):
        pixels = view[0].flatten(1).numpy()
        inputs = before[0].flatten(1).numpy()
        covariance = np.atleast_2d(np.cov(pixels))
        np.testing.assert_allclose(covariance, np.eye(len(pixels)), atol=1e-3)
        assert LinearRegression().fit(inputs.T, pixels.T).score(inputs.T, pixels.T) > 0.9999


def test_the_splits_by_name():
    torch.testing.assert_close(split_views(RGB, "L/ab"), lab_views(RGB))
    assert (SPLITS["b/La"], SPLITS["Cb/YCr"]) == (("Lab", 2), ("YCbCr", 1))
    with pytest.raises(ValueError, match=r"unknown split 'RG/B'.*B/RG"):
        split_views(RGB, "RG/B")


@pytest.mark.parametrize("distance", [0, 5, 12])
def test_distant_patches_lie_that_far_apart_along_every_diagonal(distance):
    images = coordinates(200, 16, 16)
    first, second = distant_patches(images, 4, distance, torch.Generator().manual_seed(0))
    assert torch.equal(first - first[:, :, :1, :1], coordinates(200, 4, 4))
    moves = {tuple(move) for move in (second - first)[:, :, 0, 0].tolist()}
    assert moves == {(a * distance, b * distance) for a in (-1, 1) for b in (-1, 1)}
    assert (first.min(), first.max()) == (0, 15)


@pytest.mark.parametrize("jitter", [0, 3])
def test_nearby_patches_stay_within_the_jitter_and_reach_every_edge(jitter):
    views = [coordinates(500, 9, 12)] * 2
    first, second = nearby_patches(views, 4, jitter, torch.Generator().manual_seed(0))
    assert (second - first).abs().max() == jitter
    assert (first.min(), first.amax(dim=(0, 2, 3)).tolist()) == (0, [8, 11])


def test_patches_that_do_not_fit_are_refused():
    images = coordinates(2, 16, 16)
    generator = torch.Generator()
    with pytest.raises(ValueError, match="0 to 12 apart, not 13"):
        distant_patches(images, 4, 13, generator)
    with pytest.raises(ValueError, match="do not fit in 16x16"):
        nearby_patches([images], 12, 5, generator)


@pytest.mark.parametrize("normal", [(0, 0, -1), (0.6, 0, -0.8), (0, -0.8, -0.6)])
def test_a_plane_has_its_own_normal_everywhere(normal):
    rows, columns = coordinates(1, 12, 16)[0].double()
    rays = torch.stack([(columns - 7.5) / 13, (rows - 5.5) / 13, torch.ones_like(rows)])
    normal = torch.tensor(normal, dtype=torch.float64)[:, None, None]
    depth = -2 / (rays * normal).sum(dim=0)  # where each ray meets the plane normal . p = -2
    found = surface_normals(depth[None, None], focal_length=13)[0]
    torch.testing.assert_close(found, normal.expand_as(found), atol=1e-5, rtol=0)


def waves(right, down):
    rows, columns = coordinates(1, 40, 40)[0].float()
    return (0.5 + 0.25 * (0.3 * (columns - right)).sin() + 0.25 * (0.25 * (rows - down)).cos())[
        None, None
    ]


@pytest.mark.parametrize("move", [(0.5, 0.0), (-0.3, 0.6), (0.0, 0.0)])
def test_flow_finds_a_known_move_as_scikit_image_does(move):
    first = waves(0, 0)
    second = waves(*move)
    ours = optical_flow(first, second, window=9, damping=1e-6)[0, :, 8:-8, 8:-8]
    theirs = registration.optical_flow_ilk(first[0, 0].numpy(), second[0, 0].numpy())[::-1]
    np.testing.assert_allclose(ours.mean(dim=(1, 2)), move, atol=0.03)
    np.testing.assert_allclose(ours, theirs[:, 8:-8, 8:-8], atol=0.08)


def test_flow_is_zero_where_nothing_can_be_seen_and_needs_grey_frames():
    flat = torch.ones(1, 1, 8, 8)
    assert not optical_flow(flat, flat).any()
    with pytest.raises(ValueError, match="grey frames"):
        optical_flow(RGB, RGB)
