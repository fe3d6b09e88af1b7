"""Neighbour graphs: which samples count as similar.

A graph is a sparse, symmetric, boolean n x n matrix with an empty diagonal.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

__all__ = ["as_graph", "nearest_neighbour_graph", "pose_graph", "with_copies"]


def as_graph(matrix: ArrayLike | sparse.sparray) -> sparse.csr_array:
    """Read a square matrix as a graph: nonzero is similar, either way round, diagonal ignored."""
    entries = sparse.coo_array(matrix)
    if entries.ndim != 2 or entries.shape[0] != entries.shape[1]:
        raise ValueError(f"a graph must be a square matrix, got shape {entries.shape}")
    if not np.isfinite(entries.data).all():
        raise ValueError("a graph must not hold NaN or infinity")
    keep = (entries.data != 0) & (entries.row != entries.col)
    ends = (entries.row[keep], entries.col[keep])
    directed = sparse.csr_array((np.ones(keep.sum(), dtype=bool), ends), shape=entries.shape)
    return (directed + directed.T).tocsr().sorted_indices()


def nearest_neighbour_graph(samples: ArrayLike, neighbours: int = 5) -> sparse.csr_array:
    """Join each sample to its nearest in Euclidean distance, a block of distances at a time."""
    samples = np.asarray(samples)
    if not 1 <= neighbours < len(samples):
        raise ValueError(f"cannot find {neighbours} neighbours among {len(samples)} samples")
    return as_graph(kneighbors_graph(samples.reshape(len(samples), -1), neighbours))


def with_copies(graph: ArrayLike | sparse.sparray, copies: int) -> sparse.csr_array:
    """Extend a graph to transformed copies: all copies of a sample and of its neighbours join.

    Copy c of sample i is node ``i * copies + c``. With 5 copies, a sample with 5
    neighbours has 4 + 5 * 5 = 29 partners, as in the paper's prior graph.
    """
    if copies < 1:
        raise ValueError(f"copies must be at least 1, got {copies}")
    originals = as_graph(graph)
    self_or_neighbour = originals + sparse.eye_array(originals.shape[0])
    return as_graph(sparse.kron(self_or_neighbour, np.ones((copies, copies)), format="coo"))


def pose_graph(
    azimuth: ArrayLike, elevation: ArrayLike, azimuth_step: float = 20, elevation_step: float = 5
) -> sparse.csr_array:
    """Join images whose cameras are at most one step apart in each angle, given in degrees.

    Azimuth wraps round, so 340 is next to 0. Diagonal steps and equal poses are similar too.
    """
    if np.ndim(azimuth) != 1 or np.shape(azimuth) != np.shape(elevation):
        raise ValueError("azimuth and elevation must each hold one angle per image")
    poses, pose_of = np.unique(np.column_stack([azimuth, elevation]), axis=0, return_inverse=True)
    turn, tilt = np.abs(poses[:, None].astype(float) - poses).transpose(2, 0, 1)  # (poses, poses)
    turn = np.minimum(turn % 360, -turn % 360)
    adjacent = sparse.csr_array((turn <= azimuth_step) & (tilt <= elevation_step))
    pose_of = pose_of.ravel()
    return as_graph(adjacent[pose_of][:, pose_of])
