"""What the chapters on digits share: their settings, the digits, and training a map of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy import sparse

from replicate.datasets.digits import Digits, draw_digits
from replicate.methods.drlim import Recipe, fit_map
from replicate.runs.run import Run
from replicate.runs.settings import TrainingSettings, named
from replicate.training.loop import Fit


@dataclass(frozen=True)
class DigitSettings(TrainingSettings):
    dataset: str = "mnist"
    network: str = "mnist"
    train_each: PositiveInt = 3000
    test_each: PositiveInt = 1000
    steps: PositiveInt = 400
    peak_rate: PositiveFloat = 5e-3
    edges: PositiveInt = 64
    margin: PositiveFloat = 1.0

    def recipe(self, repulsion_weight: float) -> Recipe:
        schedule = self.schedule(self.steps, self.peak_rate)
        return Recipe(schedule, "edges", self.edges, self.margin, repulsion_weight=repulsion_weight)


def draw(run: Run[Any], seed: int) -> tuple[Digits, Digits]:
    s = run.settings
    return draw_digits(run.data[s.dataset], s.train_each, s.test_each, s.held_out, seed)


def train(
    run: Run[Any], images: np.ndarray, graph: sparse.sparray, recipe: Recipe, seed: int
) -> Fit:
    network = named("network", run.settings.network)
    return run.once(fit_map, network, images, graph, recipe, run.trial(seed))
