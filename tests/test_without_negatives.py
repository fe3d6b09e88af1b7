"""The losses that have no negatives, and the scores that show a collapse."""

import math

import pytest
import torch

from replicate.losses.without_negatives import cosine_pull, covariance_term, variance_term
from replicate.methods.without_negatives import SimSiam
from replicate.metrics import sphere
from replicate.models.encoders import Encoder

ONE_POINT = torch.ones(6, 3)
OCTAHEDRON = torch.cat([torch.eye(3), -torch.eye(3)])
LINE = torch.tensor([[1.0, 0, 0], [-1.0, 0, 0]]).repeat(3, 1)


def test_one_point_has_the_best_pull_and_the_worst_variance():
    assert cosine_pull(ONE_POINT, 5 * ONE_POINT) == pytest.approx(-1)
    assert variance_term(ONE_POINT) == pytest.approx(0.99)
    assert variance_term(10 * OCTAHEDRON) == 0


def test_the_covariance_term_charges_only_for_coordinates_that_move_together():
    assert covariance_term(OCTAHEDRON) == 0
    twice_the_same = torch.tensor([[1.0, 1.0], [-1.0, -1.0]])  # every covariance is 2
    assert covariance_term(twice_the_same) == pytest.approx((2**2 + 2**2) / 2)


@pytest.mark.parametrize("stops_gradient", [True, False])
def test_with_the_stop_a_gradient_comes_only_through_the_predictor(stops_gradient):
    model = SimSiam(Encoder(), Encoder(width=3), stops_gradient)
    torch.nn.init.zeros_(model.predictor[-1].weight)  # so nothing comes through it
    copies = OCTAHEDRON.clone().requires_grad_()
    model.loss([copies], None, None).backward()
    assert (copies.grad == 0).all() == stops_gradient


@pytest.mark.parametrize(
    ("points", "radius", "dimensions"), [(OCTAHEDRON, 1, 3), (LINE, 1, 1), (LINE.abs(), 0, 1)]
)
def test_the_radius_shows_a_whole_collapse_and_the_spectrum_a_partial_one(
    points, radius, dimensions
):
    assert sphere.radius(7 * points) == pytest.approx(radius)
    assert sphere.effective_dimensions(7 * points) == pytest.approx(dimensions)


def test_alignment_and_uniformity_of_known_shapes():
    assert sphere.alignment(OCTAHEDRON, -OCTAHEDRON) == pytest.approx(4)
    assert sphere.uniformity(ONE_POINT) == pytest.approx(0)
    by_hand = math.log((12 * math.exp(-2 * 2) + 3 * math.exp(-2 * 4)) / 15)
    assert sphere.uniformity(OCTAHEDRON) == pytest.approx(by_hand)
