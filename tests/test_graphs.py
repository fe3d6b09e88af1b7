import tracemalloc
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from replicate import graphs
from replicate.graphs import as_graph, nearest_neighbour_graph, pose_graph, with_copies

AZIMUTH, ELEVATION, _ = np.array(list(product(range(0, 360, 20), range(30, 75, 5), range(6)))).T


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.coo_array, list])
def test_either_direction_counts_and_the_diagonal_does_not(form):
    graph = as_graph(form([[5, -2, 0], [2, 0, 0], [0, 0.5, 1]]))
    assert graph.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_a_stored_zero_is_no_edge():
    assert as_graph(sparse.coo_array(([0.0], ([0], [1])), shape=(2, 2))).nnz == 0


@pytest.mark.parametrize(
    ("matrix", "cause"), [(np.ones((2, 3)), "square"), ([[0, np.nan]] * 2, "NaN")]
)
def test_bad_matrices_are_refused(matrix, cause):
    with pytest.raises(ValueError, match=cause):
        as_graph(matrix)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_nearest_neighbours_equal_brute_force(dtype):
    images = np.random.default_rng(0).integers(0, 256, (60, 5, 5))
    flat = images.reshape(60, -1)
    expected = np.zeros((60, 60), bool)
    np.put_along_axis(expected, cdist(flat, flat).argsort()[:, 1:6], True, axis=1)
    graph = nearest_neighbour_graph(images.astype(dtype))
    np.testing.assert_array_equal(graph.toarray(), expected | expected.T)


def test_too_few_samples_are_refused():
    with pytest.raises(ValueError, match="5 neighbours among 5 samples"):
        nearest_neighbour_graph(np.eye(5))


def test_30000_samples_need_no_dense_matrix():
    samples = np.random.default_rng(0).random((30_000, 20), dtype=np.float32)
    tracemalloc.start()
    graph = nearest_neighbour_graph(samples)
    with_copies(graph[:6000, :6000], 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000**2 / 8  # less than one bit for each pair


def test_five_neighbours_and_five_copies_give_29_partners():
    two_groups_of_six = np.kron(np.eye(2), np.ones((6, 6)))
    graph = with_copies(two_groups_of_six, 5)
    assert (graph.sum(axis=1) == 29).all()
    assert graph[[0]].indices.tolist() == list(range(1, 30))


def test_the_pose_graph_has_the_papers_pair_counts():
    graph = pose_graph(AZIMUTH, ELEVATION)
    assert graph.nnz // 2 == 23_814
    subsets = [np.random.default_rng(seed).permutation(972)[:660] for seed in range(30)]
    counts = [graph[rows][:, rows].nnz // 2 for rows in subsets]
    assert min(counts) < 10_989 < max(counts)  # the paper's own draw
    assert np.mean(counts) == pytest.approx(10_974, abs=50)


@pytest.mark.parametrize("dtype", [int, np.uint16, float])
def test_azimuth_wraps_round_and_elevation_does_not(dtype):
    azimuth, elevation = np.array([[0, 340, 40, 0, 20, 0], [30, 30, 30, 70, 35, 30]], dtype)
    assert pose_graph(azimuth, elevation)[[0]].indices.tolist() == [1, 4, 5]


def test_a_group_graph_joins_exactly_the_equal_labels():
    labels = np.array(list("abacabbaad"))
    expected = (labels[:, None] == labels) & ~np.eye(10, dtype=bool)
    np.testing.assert_array_equal(graphs.group_graph(labels).toarray(), expected)
    with pytest.raises(ValueError, match="sample 1 has no label"):
        graphs.group_graph([1.0, np.nan])


def test_large_groups_are_thinned_but_stay_whole(monkeypatch):
    monkeypatch.setattr(graphs, "MOST_ENTRIES", 5000)
    labels = np.arange(500) % 3
    graph = graphs.group_graph(labels)
    assert graph.nnz <= 5000
    np.testing.assert_array_equal(sparse.csgraph.connected_components(graph)[1], labels)


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("reach", [1, 2, 9])
def test_a_sequence_graph_joins_by_steps(reach, closed):
    steps = np.abs(np.arange(7)[:, None] - np.arange(7))
    steps = np.minimum(steps, 7 - steps) if closed else steps
    graph = graphs.sequence_graph(7, reach, closed=closed)
    np.testing.assert_array_equal(graph.toarray(), (steps > 0) & (steps <= reach))


@pytest.mark.parametrize("pairs", [[[0, 3]], [[-1, 0]], [[0.5, 1]], [0, 1]])
def test_pairs_must_be_rows(pairs):
    with pytest.raises(ValueError, match="rows from 0 to 2"):
        graphs.pair_graph(pairs, 3)
