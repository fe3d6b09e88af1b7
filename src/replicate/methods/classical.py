"""The classical methods that DrLIM is set against. Each maps training and test images."""

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA, KernelPCA
from sklearn.manifold import Isomap, LocallyLinearEmbedding, SpectralEmbedding

from replicate.lle import locally_linear_embedding

Maps = tuple[np.ndarray, np.ndarray]


def classical_map(method: str, train: np.ndarray, test: np.ndarray, neighbours: int) -> Maps:
    """Two coordinates for each image. PCA and MDS take no notice of ``neighbours``."""
    train, test = (images.reshape(len(images), -1).astype(np.float64) for images in (train, test))
    if method == "eigenmaps":  # it has no `transform`, so the test images join the graph
        spectral = SpectralEmbedding(2, n_neighbors=neighbours, random_state=0)
        points = spectral.fit_transform(np.concatenate([train, test]))
        return points[: len(train)], points[len(train) :]
    local = {"n_neighbors": neighbours, "n_components": 2, "random_state": 0}
    estimator = {
        "pca": PCA(2, svd_solver="covariance_eigh"),
        # Classical MDS of Euclidean distances is the eigenproblem of the centred Gram matrix.
        "mds": KernelPCA(2, kernel="linear", eigen_solver="arpack", random_state=0),
        "isomap": Isomap(n_neighbors=neighbours, n_components=2),
        "lle": LocallyLinearEmbedding(**local),
        # Its matrix is too close to singular for the sparse solver.
        "hessian": LocallyLinearEmbedding(method="hessian", eigen_solver="dense", **local),
    }[method]
    np.random.seed(0)  # noqa: NPY002  Isomap takes no seed, and draws from this generator
    return estimator.fit_transform(train), estimator.transform(test)


def lle_on_graph(images: np.ndarray, graph: sparse.sparray, training: int, dimensions: int) -> Maps:
    """LLE of all images together, split after the first ``training`` rows."""
    points = locally_linear_embedding(images, graph, dimensions)
    return points[:training], points[training:]
