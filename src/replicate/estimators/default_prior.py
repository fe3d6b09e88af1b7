"""The nearest-neighbour graph that ``DrLIM`` uses when it is given none, for data of any size."""

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from replicate.graphs import pair_graph
from replicate.progress import progress

EXACT_SEARCH = 5e11  # samples^2 * values; past it, neighbours are found among SEARCH_AXES axes
SEARCH_AXES = 50
BLOCK = 4096  # samples searched for between two updates of the progress bar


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
    return pair_graph(pairs, len(rows))
