import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from replicate.graphs import as_graph
from replicate.samplers import all_pairs, edge_sampler, pair_sampler

SAMPLERS = [lambda g: pair_sampler(g, 20, edge_share=0.3), lambda g: edge_sampler(g, 7), all_pairs]
CHAIN = sparse.eye_array(10, k=1)


def draw(sampler, seed=0):
    batch = sampler(torch.Generator().manual_seed(seed))
    ends = batch.samples[batch.first], batch.samples[batch.second]
    return *(end.numpy() for end in ends), batch.dissimilar.numpy()


@given(st.sampled_from(SAMPLERS), st.integers(2, 25), st.integers(0, 1000))
def test_every_label_agrees_with_the_graph(make, n, seed):
    matrix = np.random.default_rng(seed).random((n, n)) < 0.1
    matrix[0, 1] = True
    i, j, dissimilar = draw(make(as_graph(matrix)), seed)
    np.testing.assert_array_equal(~dissimilar, matrix[i, j] | matrix[j, i] | (i == j))


def test_pair_by_pair_is_uniform_over_distinct_samples():
    i, j, dissimilar = draw(pair_sampler(CHAIN, 90_000))
    counts = np.bincount(10 * i + j, minlength=100).reshape(10, 10)
    assert not counts.diagonal().any()
    np.testing.assert_allclose(counts[~np.eye(10, dtype=bool)], 1000, rtol=0.15)
    assert 1 - dissimilar.mean() == pytest.approx(9 / 45, abs=0.01)


def test_edge_share_draws_that_part_from_edges():
    dissimilar = draw(pair_sampler(sparse.eye_array(100_000, k=1), 100, edge_share=0.25))[2]
    assert (~dissimilar).sum() == 25


def test_edges_are_followed_by_every_pair_in_the_batch():
    """The graph is large enough for i * n + j to overflow 32 bits."""
    batch = edge_sampler(sparse.eye_array(100_000, k=1), 8)(torch.Generator().manual_seed(0))
    assert len(batch.samples) == 16
    assert len(set(zip(batch.first.tolist(), batch.second.tolist(), strict=True))) == 16 * 15 // 2
    assert (~batch.dissimilar).sum() == 8


@pytest.mark.parametrize("make", SAMPLERS)
def test_a_graph_without_edges_is_refused(make):
    with pytest.raises(ValueError, match="no edges"):
        make(sparse.eye_array(4))
