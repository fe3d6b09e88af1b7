"""CMC's report: do held-out samples find their other views, and better than by CCA?"""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from replicate.estimators.matching import (
    Matches,
    Pairs,
    at_ceiling,
    best_temperatures,
    matches,
    paired,
)
from replicate.estimators.report import Report, means, no_gain, stuck, unbeaten
from replicate.losses.infonce import unit_length, view_pairs

CCA_AXES = (4, 16, 64, 256)  # principal components of each view; CCA gets its best choice
CCA_SIDE, CCA_SAMPLES = 16, 5000
COLLAPSED = 0.99  # the length of the mean of unit vectors


def view_report(
    embeddings: dict[str, list[Tensor]],
    seen: list[Tensor],
    held: list[Tensor],
    graph: str,
    losses: Sequence[float],
    guessing: float,
) -> Report:
    """``embeddings`` of the ``held`` views are the "trained" and the "untrained" network's."""
    found = {name: _matched(paired(z, graph)) for name, z in embeddings.items()}
    whitened = [_whitened(*view) for view in zip(seen, held, strict=True)]
    tries = (
        [_canonical(whitened[i], whitened[j], axes) for i, j in view_pairs(len(held), graph)]
        for axes in CCA_AXES
    )
    there = ([(a.to(held[0].device), b.to(held[0].device)) for a, b in pairs] for pairs in tries)
    found["CCA"] = max(map(_matched, there), key=lambda each: each.bound.nats)
    recall = {name: each.found for name, each in found.items()}
    bound, count = found["trained"].bound, len(held[0])
    warnings = stuck(losses, guessing)
    if any(unit_length(z).mean(dim=0).norm() > COLLAPSED for z in embeddings["trained"]):
        warnings.append(
            "a view has collapsed to one direction: check that its samples differ and are matched "
            "rightly, or lower learning_rate"
        )
    rivals = unbeaten(recall, {name: each.nats for name, each in found.items()})
    advice = "check that the views are in one order, and try more samples; or else use CCA"
    warnings += no_gain(rivals, advice) + at_ceiling(bound)
    notes = [
        f"Recall is how often the best match is the right one; chance is {1 / count:.3f}.",
        f"The bound is in nats: {bound.nats:z.2f} with a standard error of "
        f"{bound.standard_error:.2f}, and a ceiling of {bound.ceiling:.2f}.",
    ]
    figures = {"recall": means(recall), "bound": {n: each.bound.nats for n, each in found.items()}}
    basis = f"On {count:,} held-out samples:"
    return Report(basis=basis, figures=figures, notes=notes, warnings=warnings)


def _matched(pairs: Pairs) -> Matches:
    return matches(pairs, best_temperatures(pairs))


def _whitened(seen: Tensor, held: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Both on the principal components of ``seen``, each with a variance of 1."""
    rows, new = (
        (adaptive_avg_pool2d(v, CCA_SIDE) if v.ndim == 4 else v).flatten(1).double().numpy()
        for v in (seen.cpu().float(), held.cpu().float())
    )
    with np.errstate(invalid="ignore"):
        axes = PCA(min(*rows.shape, CCA_AXES[-1]), random_state=0).fit(rows)
    scale = np.sqrt(axes.explained_variance_ + 1e-6)
    return axes.transform(rows) / scale, axes.transform(new) / scale


def _canonical(
    first: Sequence[np.ndarray], second: Sequence[np.ndarray], axes: int
) -> tuple[Tensor, Tensor]:
    """The held-out samples along the directions that correlate most, weighted by how much."""
    shared = first[0][:, :axes].T @ second[0][:, :axes] / len(first[0])
    left, correlations, right = np.linalg.svd(shared, full_matrices=False)
    one, other = first[1][:, :axes] @ left, second[1][:, :axes] @ right.T
    return torch.tensor(one * correlations).float(), torch.tensor(other * correlations).float()
