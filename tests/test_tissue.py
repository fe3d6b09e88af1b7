import numpy as np

from replicate.datasets import tissue

SQUARES = tissue.cuts(tissue.slide_parts()[0], 100)


def test_a_strength_of_one_changes_no_colour(monkeypatch):
    monkeypatch.setattr(tissue, "STRONGEST", 1)
    np.testing.assert_array_equal(tissue.restained(SQUARES, np.random.default_rng(0)), SQUARES)


def test_each_stain_changes_by_its_own_factor_within_the_stated_range():
    changed = tissue.restained(SQUARES, np.random.default_rng(0))
    before, after = (np.sum(tissue.stains(s), axis=(2, 3)) for s in (SQUARES, changed))
    powers = np.log(after / before) / np.log(tissue.STRONGEST)
    assert 0.8 < np.abs(powers).max() < 1.05
    assert np.abs(powers[0] - powers[1]).max() > 0.5
