"""The classical methods that DrLIM is set against. Each maps training and test images."""

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA, KernelPCA
from sklearn.manifold import Isomap, LocallyLinearEmbedding, SpectralEmbedding, spectral_embedding
from sklearn.neighbors import NearestNeighbors

from replicate.lle import locally_linear_embedding

Maps = tuple[np.ndarray, np.ndarray]


def flat(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1).astype(np.float64)


def classical_map(
    method: str,
    train: np.ndarray,
    test: np.ndarray,
    neighbours: int = 1,
    regularisation: float = 1e-3,
    axes: int = 2,
) -> Maps:
    """A point for each image, from pixel distances. PCA and MDS need no ``neighbours``."""
    train, test = flat(train), flat(test)
    if method == "eigenmaps":  # it has no `transform`, so the test images join the graph
        spectral = SpectralEmbedding(axes, n_neighbors=neighbours, random_state=0)
        points = spectral.fit_transform(np.concatenate([train, test]))
        return points[: len(train)], points[len(train) :]
    local = {"n_neighbors": neighbours, "n_components": axes, "random_state": 0}
    estimator = {
        "pca": PCA(axes, random_state=0),
        # Classical MDS of Euclidean distances is the eigenproblem of the centred Gram matrix.
        "mds": KernelPCA(axes, kernel="linear", eigen_solver="arpack", random_state=0),
        "isomap": Isomap(n_neighbors=neighbours, n_components=axes),
        "lle": LocallyLinearEmbedding(reg=regularisation, **local),
        # Its matrix is too close to singular for the sparse solver.
        "hessian": LocallyLinearEmbedding(method="hessian", eigen_solver="dense", **local),
    }[method]
    np.random.seed(0)  # noqa: NPY002  Isomap takes no seed, and draws from this generator
    return estimator.fit_transform(train), estimator.transform(test)


def on_graph(
    images: np.ndarray, graph: sparse.sparray, axes: int, regularisation: float | None
) -> np.ndarray:
    """LLE on a graph of our choice or, with no regularisation to set, Laplacian eigenmaps."""
    if regularisation is None:
        return spectral_embedding(graph.astype(float).toarray(), n_components=axes, random_state=0)
    return locally_linear_embedding(images, graph, axes, regularisation)


def placed(
    points: np.ndarray,
    images: np.ndarray,
    new: np.ndarray,
    regularisation: float,
    neighbours: int = 5,
) -> np.ndarray:
    """Neither gives a function. So a new image gets the blend of points that, as a blend of their
    images, best rebuilds it. Those are its nearest in pixels.
    """
    images, new = (part.reshape(len(part), -1) for part in (images, new))
    rows = NearestNeighbors(n_neighbors=neighbours).fit(images).kneighbors(new)[1]
    offsets = images[rows] - new[:, None]  # (n, neighbours, pixels)
    gram = (offsets @ offsets.mT).astype(np.float64)
    ridge = regularisation * np.trace(gram, axis1=1, axis2=2).clip(min=1e-12)
    weights = np.linalg.solve(gram + ridge[:, None, None] * np.eye(neighbours), np.ones(neighbours))
    return np.einsum("nk,nkd->nd", weights / weights.sum(axis=1, keepdims=True), points[rows])
