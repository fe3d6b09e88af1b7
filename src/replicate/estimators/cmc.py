"""Contrastive Multiview Coding for your own data."""

import math
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Generator, Tensor, nn

from replicate.devices import choose_device
from replicate.estimators.fitting import (
    check_positive,
    check_whole,
    fit_network,
    output_width,
    seed_from,
)
from replicate.estimators.networks import feature_networks, heads
from replicate.estimators.view_layout import ViewLayout, as_arrays, fit_layout
from replicate.information import best_temperature, cosine_bound
from replicate.losses.infonce import view_pairs
from replicate.methods.cmc import Branches, Contrastive, Recipe, fit_views
from replicate.training import Schedule
from replicate.training.batches import random_batches
from replicate.training.loop import Trial
from replicate.training.optimisers import Muon, adam
from replicate.training.precision import true_float32

BATCH = 128
MOST_HELD_OUT = 1024
CHECKS = 20  # looks at the held-out samples during training
CANDIDATES = 1024  # the most that the bound chooses among
TEMPERATURES = np.geomspace(0.01, 100, 41)


class CMC(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Features of what several views of the same samples share (Tian et al. 2020).

    ``views`` is always one of: RGB images (n, H, W, 3), which are split into L and ab; a list of
    aligned arrays, each of rows or of pictures; or one table, with ``view_widths``.

    Args:
        n_negatives: How many to draw from a memory bank, for a whole batch to share.
            None takes the rest of the batch.
        graph: "full" contrasts every pair of views, and "core" the first with each other.
        temperature: Divides the cosine during training.
        view_widths: The number of columns of each view, for views that lie side by side in one
            table. That form can be split by a grid search, which a list cannot.
        encoders: Your own module for each view, from float32 (n, features) or
            (n, channels, H, W) to (n, any width). Copies of them are trained, on scaled data.
        learning_rate: The peak of the schedule.
        max_steps: How many batches to train on. None chooses from the data, and 0 trains nothing.
        random_state: Fixes the initial weights and the batches.
        device: "auto", "cpu", "cuda" or "mps".

    Attributes:
        encoders_: The trained encoder of each view.
        feature_widths_: How many of ``transform``'s columns each view has.
        loss_curve_: The loss at every step.

    Example:
        >>> first = np.random.default_rng(0).normal(size=(100, 8))
        >>> CMC(max_steps=20).fit([first, first[:, :3]]).feature_widths_
        [128, 128]
    """

    def __init__(
        self,
        n_negatives: int | None = None,
        *,
        graph: str = "full",
        temperature: float = 0.2,
        view_widths: Sequence[int] | None = None,
        encoders: Sequence[nn.Module] | None = None,
        learning_rate: float = 3e-3,
        max_steps: int | None = None,
        random_state: Any = None,
        device: str = "auto",
    ) -> None:
        self.n_negatives = n_negatives
        self.graph = graph
        self.temperature = temperature
        self.view_widths = view_widths
        self.encoders = encoders
        self.learning_rate = learning_rate
        self.max_steps = max_steps
        self.random_state = random_state
        self.device = device

    @property
    def encoders_(self) -> nn.ModuleList:
        return self.branches_.encoders

    def fit(self, views: Any, y: Any = None) -> Self:
        """Train an encoder for each view. ``y`` is ignored.

        A tenth of the samples, and at most 1,024, is held out. It sets the temperature of
        ``score`` and, where no view is a picture, picks the step whose weights are kept.

        Raises:
            ValueError: If a setting or a view cannot be used, or the views differ in length.
        """
        self._check_settings()
        device, seed = choose_device(self.device), seed_from(self.random_state)
        arrays = as_arrays(self, views, reset=True, least=4)
        layout = fit_layout(arrays, default_networks=self.encoders is None)
        view_pairs(len(layout.channels), self.graph)
        stored = layout.stored(arrays, device)
        order = torch.randperm(len(arrays[0]), generator=Generator().manual_seed(seed)).to(device)
        held, kept = order.tensor_split([min(max(2, len(order) // 10), MOST_HELD_OUT)])
        held_views = layout.whole([view[held] for view in stored])
        widths = self._feature_widths(layout, [view[:2].cpu() for view in held_views])
        steps = default_steps(len(kept)) if self.max_steps is None else self.max_steps
        best: dict[str, Any] = {"bound": -math.inf}
        batches = random_batches([view[kept] for view in stored], device, layout.cropped)
        del stored
        recipe = Recipe(
            Schedule(int(steps) or 1, self.learning_rate, 0, Muon if layout.read_side else adam),
            min(BATCH, len(kept)),
            self.temperature,
            self.graph,
            negatives=self.n_negatives or 0,
            shared_negatives=True,
        )

        def build() -> nn.Module:
            encoders = deepcopy(self.encoders or feature_networks(layout))
            return Contrastive(encoders, heads(layout, widths), recipe, len(kept))

        def keep_best(step: int, model: Contrastive) -> None:
            """Rows get no crops, so a network can learn them by heart."""
            if not layout.has_pictures and (steps - step) % math.ceil(steps / CHECKS) == 0:
                z = _embedded(model, held_views)
                nats = mean_bound(z, self.graph, best_temperatures(z, self.graph))
                if nats > best["bound"]:
                    best.update(
                        bound=nats, branches=deepcopy(Branches(model.encoders, model.heads))
                    )

        fit = partial(fit_views, build, batches, recipe, Trial(seed, device), after_step=keep_best)
        model, losses = fit_network(build, fit, steps, seed, device)
        branches = best.get("branches", Branches(model.encoders, model.heads)).to(device)
        self.temperatures_ = best_temperatures(_embedded(branches, held_views), self.graph)
        self.branches_, self.layout_, self.loss_curve_ = branches.cpu(), layout, losses
        self.feature_widths_, self._n_features_out = widths, sum(widths)
        return self

    def transform(self, views: Any) -> np.ndarray:
        """The encoders' features side by side, as float32 ``(n, sum(feature_widths_))``."""
        check_is_fitted(self, "branches_")
        is_mirrored = self.layout_.read_side and self.layout_.is_cropped
        method = "mirrored_features" if is_mirrored else "features"
        return torch.cat(self._outputs(views, method, least=1), dim=1).numpy()

    def score(self, views: Any, y: Any = None) -> float:
        """A lower bound, in nats, on the information that two views share, averaged over pairs.

        It is a bound only on samples that ``fit`` has not seen. It cannot exceed the logarithm
        of their number, or of 1,024, and can be negative.
        """
        return mean_bound(self._outputs(views, "forward", least=2), self.graph, self.temperatures_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @torch.no_grad()
    @true_float32()
    def _outputs(self, views: Any, method: str, least: int) -> list[Tensor]:
        check_is_fitted(self, "branches_")
        arrays, device = (
            as_arrays(self, views, reset=False, least=least),
            choose_device(self.device),
        )
        compute, parts = getattr(deepcopy(self.branches_).to(device), method), []
        for start in range(0, len(arrays[0]), BATCH):
            stored = self.layout_.stored([array[start : start + BATCH] for array in arrays], device)
            outputs = compute(self.layout_.whole(stored))
            parts.append([output if method == "forward" else output.cpu() for output in outputs])
        return [torch.cat(of_view) for of_view in zip(*parts, strict=True)]

    def _check_settings(self) -> None:
        check_whole("n_negatives", self.n_negatives, 1, optional=True)
        check_whole("max_steps", self.max_steps, 0, optional=True)
        check_positive("temperature", self.temperature)
        check_positive("learning_rate", self.learning_rate)

    def _feature_widths(self, layout: ViewLayout, examples: list[Tensor]) -> list[int]:
        if (encoders := self.encoders) is None:
            with torch.device("meta"):
                return [encoder.width for encoder in feature_networks(layout)]
        if not isinstance(encoders, Sequence | nn.ModuleList) or len(encoders) != len(examples):
            raise ValueError(f"encoders must be a list of {len(examples)} modules, one per view")
        pairs = enumerate(zip(encoders, examples, strict=True))
        return [output_width(f"encoder {view + 1}", *pair) for view, pair in pairs]


def default_steps(samples: int) -> int:
    return int(np.interp(samples, [100, 5000, 100_000], [300, 1200, 3000]))


@torch.no_grad()
@true_float32()
def _embedded(branches: Branches, views: list[Tensor]) -> list[Tensor]:
    return branches.eval()(views)


def best_temperatures(z: list[Tensor], graph: str) -> list[float]:
    """If two views share nothing, theirs is so high that the critic abstains: a bound near 0."""
    return [best_temperature(batches, TEMPERATURES) for batches in _pair_batches(z, graph)]


def mean_bound(z: list[Tensor], graph: str, temperatures: Sequence[float]) -> float:
    return float(np.mean(list(map(cosine_bound, _pair_batches(z, graph), temperatures))))


def _pair_batches(z: list[Tensor], graph: str) -> list[list[tuple[Tensor, Tensor]]]:
    """For each pair of views, its embeddings in shuffled batches of nearly equal size."""
    order = torch.randperm(len(z[0]), generator=Generator().manual_seed(0))
    batches = order.tensor_split(math.ceil(len(order) / CANDIDATES))
    return [[(z[i][b], z[j][b]) for b in batches] for i, j in view_pairs(len(z), graph)]
