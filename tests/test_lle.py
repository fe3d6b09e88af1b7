import numpy as np
import pytest
from scipy import sparse
from sklearn import manifold
from sklearn.datasets import make_swiss_roll
from sklearn.neighbors import kneighbors_graph

from replicate.lle import locally_linear_embedding

ROLL = make_swiss_roll(400, random_state=0)[0]
GRAPH = kneighbors_graph(ROLL, 10)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_it_equals_scikit_learn_on_a_nearest_neighbour_graph(dimensions):
    ours = locally_linear_embedding(ROLL, GRAPH, dimensions) / np.sqrt(len(ROLL))
    theirs, _ = manifold.locally_linear_embedding(
        ROLL, n_neighbors=10, n_components=dimensions, eigen_solver="dense"
    )
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=1e-5)


def test_it_repeats_itself_and_ignores_the_diagonal():
    with_diagonal = locally_linear_embedding(ROLL, GRAPH + sparse.eye_array(400))
    np.testing.assert_array_equal(locally_linear_embedding(ROLL, GRAPH), with_diagonal)


def test_the_first_coordinate_tells_two_components_apart():
    points = locally_linear_embedding(np.vstack([ROLL, ROLL]), sparse.block_diag([GRAPH, GRAPH]), 1)
    np.testing.assert_allclose(
        points[:, 0] * np.sign(points[0, 0]), np.repeat([1, -1], 400), atol=1e-3
    )


def test_bad_graphs_are_refused():
    with pytest.raises(ValueError, match="399 samples"):
        locally_linear_embedding(ROLL[1:], GRAPH)
    with pytest.raises(ValueError, match="sample 399 has no neighbours"):
        locally_linear_embedding(ROLL, sparse.eye_array(400, k=1))
