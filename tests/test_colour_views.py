import numpy as np
import pytest
import torch
from skimage.color import rgb2lab

from replicate.views import random_crops, resized, rgb_to_lab


@pytest.mark.parametrize(
    ("rgb", "lab"), [((255, 255, 255), (100, 0, 0)), ((255, 0, 0), (53.24, 80.09, 67.20))]
)
def test_known_colours(rgb, lab):
    pixel = torch.tensor(rgb, dtype=torch.uint8).view(1, 3, 1, 1)
    for form in (pixel, pixel / 255):
        assert rgb_to_lab(form).flatten().tolist() == pytest.approx(lab, abs=0.01)


@pytest.mark.parametrize("brightest", [20, 256])
def test_lab_equals_scikit_image(brightest):
    rgb = np.random.default_rng(0).integers(0, brightest, (2, 3, 30, 20), dtype=np.uint8)
    np.testing.assert_allclose(
        rgb_to_lab(torch.tensor(rgb)), rgb2lab(rgb, channel_axis=1), atol=1e-3
    )


def test_channels_last_is_refused():
    with pytest.raises(ValueError, match="shape"):
        rgb_to_lab(torch.zeros(2, 8, 8, 3))


def test_the_whole_image_at_its_own_size_is_unchanged():
    images = torch.arange(2 * 3 * 16, dtype=torch.uint8).view(2, 3, 4, 4)
    torch.testing.assert_close(resized(images, 4), images / 255)


def test_crops_have_the_asked_areas_stay_inside_and_flip_sideways_only():
    """Each pixel holds its own position, so a crop shows where it was cut."""
    ramp = (torch.arange(64) + 0.5) / 64
    images = torch.stack(torch.meshgrid(ramp, ramp, indexing="xy")).expand(500, 2, 64, 64)
    crops = random_crops(images, 8, 0.3, torch.Generator().manual_seed(0))
    width = (crops[:, 0, 0, -1] - crops[:, 0, 0, 0]) * 8 / 7
    height = (crops[:, 1, -1, 0] - crops[:, 1, 0, 0]) * 8 / 7
    area = width.abs() * height
    assert 0.2999 < area.min() < 0.32
    assert 0.98 < area.max() < 1.0001
    assert 0.4 < (width < 0).float().mean() < 0.6
    assert crops[:, 0].diff(n=2).abs().max() < 1e-5  # a box that left the image would flatten
