"""DrLIM's report: has the map spread, and do the ends of unseen edges lie close?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from torch import Tensor, nn

from replicate.estimators.report import Report, means, no_gain, stuck, unbeaten
from replicate.graphs import as_graph, pair_graph
from replicate.training.loop import embed

FEWEST_HELD, MOST_HELD, HELD_SHARE = 30, 1000, 0.05  # edges
SPARE_FROM = 5  # neighbours; a sample with so many can lose one
COLLAPSED = 0.15  # of the margin. With the default push, a map that knows nothing has 0.09


class Edges(NamedTuple):
    training: sparse.csr_array
    judged: np.ndarray  # (edges, 2)
    are_held_out: bool


def split_edges(graph: sparse.csr_array, seed: int) -> Edges:
    """No sample loses more than one edge, so a chain stays whole."""
    random, degree = np.random.default_rng(seed), np.diff(graph.indptr)
    places = random.choice(graph.nnz, min(graph.nnz, 10 * MOST_HELD), replace=False)
    drawn = np.column_stack([graph.indptr.searchsorted(places, "right") - 1, graph.indices[places]])
    can_spare, held = degree >= SPARE_FROM, list[np.ndarray]()
    for ends in drawn:
        if len(held) < min(MOST_HELD, HELD_SHARE * graph.nnz / 2) and can_spare[ends].all():
            can_spare[ends] = False
            held.append(ends)
    if len(held) < FEWEST_HELD:
        return Edges(graph, np.unique(np.sort(drawn[:MOST_HELD]), axis=0), False)
    return Edges(as_graph(graph != pair_graph(held, len(degree))), np.array(held), True)


def map_report(
    networks: dict[str, nn.Module],
    inputs: Tensor,
    edges: Edges,
    losses: Sequence[float],
    push: float,
) -> Report:
    """``networks`` are the "trained" and the "untrained" one."""
    random, count = np.random.default_rng(0), len(edges.judged)
    others = random.permutation(len(inputs))[:2000]
    some = inputs[np.concatenate([*edges.judged.T, others])]
    maps = {name: embed(network, some) for name, network in networks.items()}
    rows = some.flatten(1).numpy()
    axes = min(maps["trained"].shape[1], len(others), rows.shape[1])
    with np.errstate(invalid="ignore"):
        maps["PCA"] = PCA(axes, random_state=0).fit(rows[2 * count :]).transform(rows)
    pairs = random.integers(2 * count, len(some), (2, 20_000))
    pairs, closeness, spread = pairs[:, pairs[0] != pairs[1]], {}, {}
    for name, points in maps.items():
        apart = np.sort(np.linalg.norm(points[pairs[0]] - points[pairs[1]], axis=1))
        lengths = np.linalg.norm(points[:count] - points[count : 2 * count], axis=1)
        shorter = (apart.searchsorted(lengths) + apart.searchsorted(lengths, "right")) / 2
        closeness[name], spread[name] = 1 - shorter / len(apart), float(apart.mean())
    del spread["PCA"]  # its units are not the margin's
    warnings = stuck(losses, push / (2 + 2 * push))  # all pairs at their best common distance
    if spread["trained"] < COLLAPSED:
        warnings.append(
            "the map has collapsed: check that the prior joins only samples that are alike, or "
            "raise repulsion_weight"
        )
    advice = "try a prior that says more, more steps or more dimensions; or else use PCA"
    warnings += no_gain(unbeaten(closeness), advice)
    basis = f"On {count:,} held-out edges:"
    if not edges.are_held_out:
        basis = (
            f"On {count:,} training edges, since the graph can spare none. That flatters the map:"
        )
    notes = [
        "Closeness is how often an edge is shorter than a random pair; chance is 0.5.",
        "Spread is the mean distance between samples; the push aims at 1.",
    ]
    figures = {"closeness": means(closeness), "spread": spread}
    return Report(basis=basis, figures=figures, notes=notes, warnings=warnings)
