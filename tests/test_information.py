import math

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal

from replicate.gaussians import GaussianViews
from replicate.information import estimate_bound


def bound(truth, critic, candidates=64, batches=50, seed=0):
    generator = torch.Generator().manual_seed(seed)
    samples = (GaussianViews(truth).sample(candidates, generator) for _ in range(batches))
    return estimate_bound(GaussianViews(critic).log_ratio(*pair) for pair in samples)


def joint_covariance(views):
    return np.kron([[1, views.correlation], [views.correlation, 1]], np.eye(views.dimensions))


def test_the_oracle_is_the_log_density_ratio():
    views = GaussianViews(1.5, dimensions=3)
    v1, v2 = views.sample(4, torch.Generator().manual_seed(0))
    joint, single = (
        multivariate_normal(cov=joint_covariance(views)),
        multivariate_normal(cov=np.eye(3)),
    )
    expected = [
        [joint.logpdf(np.r_[a, b]) - single.logpdf(a) - single.logpdf(b) for b in v2] for a in v1
    ]
    np.testing.assert_allclose(views.log_ratio(v1, v2), expected, atol=1e-4)


def test_samples_have_the_stated_covariance():
    views = GaussianViews(1.5, dimensions=3)
    samples = torch.cat(views.sample(100_000, torch.Generator().manual_seed(0)), dim=1)
    np.testing.assert_allclose(samples.T.cov(), joint_covariance(views), atol=0.02)


@pytest.mark.parametrize("width", [1, 5, 20])
def test_information_after_linear_encoders_equals_the_determinant_formula(width):
    views, (a, b) = (
        GaussianViews(4),
        torch.randn(2, width, 20, generator=torch.Generator().manual_seed(0)),
    )
    both = torch.block_diag(a, b).double()
    c = both @ torch.tensor(joint_covariance(views)) @ both.T
    expected = (c[:width, :width].logdet() + c[width:, width:].logdet() - c.logdet()) / 2
    assert views.information_after(a, b) == pytest.approx(expected.item())


def test_the_bound_finds_a_small_truth_and_stops_at_the_ceiling():
    small, large = bound(0.5, 0.5, candidates=256), bound(40, 40)
    assert small.nats == pytest.approx(0.5, abs=4 * small.standard_error)
    assert large.ceiling == math.log(64)
    assert large.ceiling - 0.01 < large.nats <= large.ceiling


def test_independent_views_give_a_bound_near_zero_that_is_not_clipped():
    assert -0.1 < bound(0, critic=0.05).nats < 0


def test_the_standard_error_is_the_spread_between_repeats():
    repeats = [bound(2, 2, candidates=16, batches=10, seed=seed) for seed in range(100)]
    claimed = np.mean([repeat.standard_error for repeat in repeats])
    assert np.std([repeat.nats for repeat in repeats]) == pytest.approx(claimed, rel=0.2)


@pytest.mark.parametrize("sizes", [[], [4], [4, 5]])
def test_too_few_or_unequal_batches_are_refused(sizes):
    with pytest.raises(ValueError, match="two or more batches of one size"):
        estimate_bound(map(torch.eye, sizes))
