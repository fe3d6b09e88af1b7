"""Samplers turn a graph into batches of labelled pairs, on the device that trains."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from scipy import sparse
from torch import Generator, Tensor

from replicate.errors import InputError
from replicate.graphs import as_graph

__all__ = ["Pairs", "all_pairs", "edge_sampler", "pair_sampler"]


class Pairs(NamedTuple):
    """A batch. Pair p joins ``samples[first[p]]`` and ``samples[second[p]]``.

    Attributes:
        samples: (b,) The rows of the data set to put through the network.
        first: (pairs,) The place in ``samples`` of each pair's first member.
        second: (pairs,) The place of its second member.
        dissimilar: (pairs,) True for each pair that is to be pushed apart.
    """

    samples: Tensor
    first: Tensor
    second: Tensor
    dissimilar: Tensor


Sampler = Callable[[Generator], Pairs]


class _Edges:
    """A graph's edges as sorted numbers ``i * n + j``, to draw from and to search."""

    def __init__(self, graph: sparse.sparray, device: torch.device | str) -> None:
        entries = as_graph(graph).tocoo()
        if entries.nnz == 0:
            raise InputError("the graph has no edges, so no pair is similar")
        self.n = entries.shape[0]
        self.keys = torch.as_tensor(entries.row.astype("int64") * self.n + entries.col).to(device)

    def draw(self, count: int, generator: Generator) -> tuple[Tensor, Tensor]:
        """Draw edges with replacement, and return their two ends."""
        keys = self.keys[integers(len(self.keys), count, generator)]
        return keys // self.n, keys % self.n

    def label(self, samples: Tensor, first: Tensor, second: Tensor) -> Pairs:
        """Look each pair up in the graph, and return the labelled batch."""
        i = samples[first]
        j = samples[second]
        keys = i * self.n + j
        place = torch.searchsorted(self.keys, keys).clamp(max=len(self.keys) - 1)
        is_edge = self.keys[place] == keys
        # A sample that was drawn twice must not repel itself.
        return Pairs(samples, first, second, ~is_edge & (i != j))


def pair_sampler(
    graph: sparse.sparray, pairs: int, *, edge_share: float = 0, device: torch.device | str = "cpu"
) -> Sampler:
    """Draw pair by pair, as in the paper: ``2 * pairs`` images give ``pairs`` pairs.

    By default every pair of distinct samples is equally likely, so few are similar.
    ``edge_share`` is the part of each batch to draw from the graph's edges instead.
    """
    if pairs < 1:
        raise InputError(f"pairs must be at least 1, got {pairs}")
    if not 0 <= edge_share <= 1:
        raise InputError(f"edge_share must be in [0, 1], got {edge_share}")
    edges = _Edges(graph, device)
    from_edges = round(pairs * edge_share)
    first = torch.arange(pairs, device=device)

    def sample(generator: Generator) -> Pairs:
        near_i, near_j = edges.draw(from_edges, generator)
        i = integers(edges.n, pairs - from_edges, generator)
        j = (i + 1 + integers(edges.n - 1, len(i), generator)) % edges.n  # any sample but i
        return edges.label(torch.cat([near_i, i, near_j, j]), first, first + pairs)

    return sample


def edge_sampler(
    graph: sparse.sparray, edges: int, *, device: torch.device | str = "cpu"
) -> Sampler:
    """Draw ``edges`` similar pairs, then use every pair among their ``2 * edges`` images."""
    if edges < 1:
        raise InputError(f"edges must be at least 1, got {edges}")
    known = _Edges(graph, device)
    first, second = torch.triu_indices(2 * edges, 2 * edges, offset=1).to(device)

    def sample(generator: Generator) -> Pairs:
        return known.label(torch.cat(known.draw(edges, generator)), first, second)

    return sample


def all_pairs(graph: sparse.sparray, *, device: torch.device | str = "cpu") -> Sampler:
    """Use every pair at every step. Memory grows with the square of n, so keep to small data."""
    edges = _Edges(graph, device)
    first, second = torch.triu_indices(edges.n, edges.n, offset=1).to(device)
    batch = edges.label(torch.arange(edges.n, device=device), first, second)
    return lambda generator: batch


def integers(below: int, count: int, generator: Generator) -> Tensor:
    """Draw integers from 0 to ``below - 1``, on the generator's device."""
    return torch.randint(below, (count,), generator=generator, device=generator.device)
