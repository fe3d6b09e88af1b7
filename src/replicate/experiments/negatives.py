"""Chapter 7: how many negatives, from where, and at what temperature."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn

from replicate.datasets import Dataset
from replicate.experiments.batches import fit_on_batches
from replicate.experiments.loss_costs import loss_costs
from replicate.experiments.run import Measurements, Run
from replicate.experiments.stl10 import Split, photograph_scores, probe_features
from replicate.experiments.stl10 import load as load_photographs
from replicate.experiments.sweeps import GPU, QUICK, SweepSettings, draw, recipe_for
from replicate.experiments.two_views import Contrastive, Recipe, converted, untrained_views
from replicate.losses import cosine_scores
from replicate.memory import NoiseContrastiveLoss, softmax_loss
from replicate.runs.fixed import ending_in

Estimator = Literal["sampled", "full", "frozen_z", "running_z"]
FEW, MANY = 16, 4096


@dataclass(frozen=True)
class Settings(SweepSettings):
    other_counts: tuple[PositiveInt, ...] = (64, 256, 1024)
    other_temperatures: tuple[PositiveFloat, ...] = (0.05, 0.2, 0.5)
    costed_banks: tuple[PositiveInt, ...] = (5_000, 105_000)


SETTINGS = {
    "quick": Settings(
        **QUICK,
        stored_size=24,
        other_counts=(256,),
        other_temperatures=(0.05,),
        costed_banks=(5_000,),
    ),
    "cpu": Settings(seeds=5, temperature=0.1),
    "gpu": Settings(
        **GPU,
        other_counts=(64, 256, 1024, 16_384),
    ),
}
MINIATURE = {"batch": 16, "width": 4, "costed_banks": (100,)}
THINNING = {"stl10": 13}


class Arm(NamedTuple):
    recipe: Recipe  # with no negatives, it takes the rest of the batch
    estimator: Estimator = "sampled"


class Outcome(NamedTuple):
    probe: float
    losses: np.ndarray
    total_probability: float  # NCE's p, summed over the bank; nan for a softmax


class Banked(Contrastive):
    """Chapter 6's model, with a choice of what to do with the bank's scores."""

    def __init__(self, recipe: Recipe, samples: int, estimator: Estimator) -> None:
        super().__init__(recipe, samples)
        self.negatives = None if estimator == "full" else recipe.negatives
        momentum = {"frozen_z": 1.0, "running_z": 0.99}.get(estimator)
        self.nce = nn.ModuleList(
            [NoiseContrastiveLoss(samples, momentum) for _ in self.channels] if momentum else []
        )

    def bank_loss(self, z: list[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        """Each view's embeddings look for their images in the other view's bank."""
        losses = []
        for view, other in ((0, 1), (1, 0)):
            scores = self.banks[other].scores(
                z[view], rows, self.recipe.temperature, self.negatives, generator
            )
            losses.append(self.nce[view](scores) if self.nce else softmax_loss(scores))
        for view in (0, 1):
            self.banks[view].update(rows, z[view])
        return losses[0] + losses[1]

    def total_probability(self) -> float:
        """The mean over anchors of NCE's p = exp(score) / Z summed over the bank. Ideally 1."""
        light, colour = (bank.entries for bank in self.banks)
        scores = cosine_scores(light[:500], colour, self.recipe.temperature)
        return float((scores.logsumexp(dim=1) - self.nce[0].log_z).exp().mean())  # type: ignore[operator]


def load(profile: str) -> list[Dataset]:
    return load_photographs(profile)


def train_and_probe(split: Split, arm: Arm, seed: int, device: torch.device) -> Outcome:
    def build() -> nn.Module:
        return Banked(arm.recipe, len(split.pretraining), arm.estimator)

    lab = converted(split.pretraining)
    fit = fit_on_batches(build, lab, arm.recipe.batch, arm.recipe.schedule, seed, device)
    model = fit.network
    total = model.total_probability() if isinstance(model, Banked) and model.nce else np.nan
    return Outcome(probe_features(model, split, device), fit.losses, total)


def main_arms(s: Settings) -> dict[str, Arm]:
    """The arms that every seed trains."""
    many = replace(recipe_for(s), negatives=MANY)
    return {
        "frozen_z": Arm(many, "frozen_z"),
        f"bank{MANY}": Arm(many),
        f"bank{FEW}": Arm(replace(many, negatives=FEW)),
    }


def other_arms(s: Settings) -> dict[str, Arm]:
    """The arms that decide no claim."""
    many = replace(recipe_for(s), negatives=MANY)
    return {
        "running_z": Arm(many, "running_z"),
        "full": Arm(many, "full"),
        **{f"tau{t:g}": Arm(replace(many, temperature=t)) for t in s.other_temperatures},
        **{f"bank{count}": Arm(replace(many, negatives=count)) for count in s.other_counts},
        "in_batch": Arm(recipe_for(s)),
    }


def outcomes(run: Run[Settings], seed: int, arms: dict[str, Arm]) -> dict[str, Outcome]:
    split = draw(run)
    return run.each(train_and_probe, {n: (split, arm, seed, run.device) for n, arm in arms.items()})


def costs(run: Run[Settings]) -> Measurements:
    s = run.settings
    return run.once(loss_costs, recipe_for(s), MANY, s.costed_banks)


def _measurements(results: dict[str, Outcome]) -> Measurements:
    return {f"{name}_probe": outcome.probe for name, outcome in results.items()} | {
        f"{name}_total": outcome.total_probability
        for name, outcome in results.items()
        if name.endswith("_z")
    }


def measure(run: Run[Settings], seed: int) -> Measurements:
    measured = _measurements(outcomes(run, seed, main_arms(run.settings)))
    return measured | {"nce_gap": measured["frozen_z_probe"] - measured[f"bank{MANY}_probe"]}


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    split = draw(run)
    untrained = run.once(untrained_views, split.train.images, recipe_for(run.settings), seed)
    return (
        _measurements(outcomes(run, seed, other_arms(run.settings)))
        | {"untrained_probe": run.once(probe_features, untrained, split, run.device)}
        | costs(run)
    )


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    return ending_in(measured, "_total") | photograph_scores(draw(run), recipe_for(run.settings))
