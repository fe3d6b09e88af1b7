"""The nearest-neighbour graph that ``DrLIM`` uses when it is given none, for data of any size."""

import warnings

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from replicate.graphs import pair_graph
from replicate.progress import progress

EXACT_SEARCH = 5e11  # samples^2 * values; past it, neighbours are found among SEARCH_AXES axes
SEARCH_AXES = 50
BLOCK = 4096  # samples searched for between two updates of the progress bar


def distinct_rows(rows: np.ndarray) -> list[int]:
    """The first of each set of copies, which would else be each other's only neighbours."""
    first: dict[int, int] = {}
    for place, row in enumerate(rows):
        first.setdefault(hash(row.tobytes()), place)
    return list(first.values())


def default_graph(rows: np.ndarray, neighbours: int, seed: int) -> sparse.csr_array:
    if len(rows) * rows.size > EXACT_SEARCH and min(rows.shape) > SEARCH_AXES:
        some = rows[:: max(1, len(rows) // 10_000)]
        rows = PCA(SEARCH_AXES, random_state=seed).fit(some).transform(rows)
    # Among very few samples, some must be left over to repel. Each also finds itself.
    count = min(neighbours, (len(rows) - 1) // 2) + 1
    search = NearestNeighbors(n_neighbors=count).fit(rows)
    blocks = np.array_split(rows, len(rows) // BLOCK + 1)
    found = [search.kneighbors(blocks[b])[1] for b in progress(len(blocks), "finding neighbours")]
    pairs = np.column_stack([np.arange(len(rows)).repeat(count), np.concatenate(found).ravel()])
    graph = pair_graph(pairs, len(rows))
    if (pieces := connected_components(graph)[0]) > max(10, len(rows) / (10 * count)):
        warnings.warn(
            f"the nearest neighbours fall into {pieces:,} small groups, as near copies do: keep "
            "one of each, or raise n_neighbors",
            stacklevel=4,
        )
    return graph
