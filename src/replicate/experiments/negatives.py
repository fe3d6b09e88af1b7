"""Chapter 7: how many negatives, from where, and at what temperature."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt

from replicate.datasets.photographs import Split
from replicate.losses import cosine_scores
from replicate.methods.cmc import Contrastive
from replicate.metrics.costs import loss_costs
from replicate.runs import photographs
from replicate.runs.fixed import ending_in
from replicate.runs.photographs import GPU, QUICK, Arm, arm_for, draw
from replicate.runs.run import Measurements, Run
from replicate.training.loop import Trial

FEW, MANY = 16, 4096


@dataclass(frozen=True)
class Settings(photographs.PhotographSettings):
    other_counts: tuple[PositiveInt, ...] = (64, 256, 1024)
    other_temperatures: tuple[PositiveFloat, ...] = (0.05, 0.2, 0.5)
    costed_banks: tuple[PositiveInt, ...] = (5_000, 105_000)


SETTINGS = {
    "quick": Settings(
        **QUICK,
        stored_size=24,
        other_counts=(256,),
        other_temperatures=(0.05,),
        costed_banks=(5000,),
    ),
    "cpu": Settings(seeds=5, temperature=0.1),
    "gpu": Settings(**GPU, other_counts=(64, 256, 1024, 16_384)),
}
MINIATURE = {"batch": 16, "width": 4, "costed_banks": (100,)}
THINNING = {"stl10": 13}


class Outcome(NamedTuple):
    probe: float
    losses: np.ndarray
    total_probability: float  # NCE's p, summed over the bank; nan for a softmax


def total_probability(model: Contrastive) -> float:
    """The mean over anchors of NCE's p = exp(score) / Z summed over the bank. Ideally 1."""
    light, colour = (bank.entries for bank in model.banks)
    scores = cosine_scores(light[:500], colour, model.recipe.temperature)
    return float((scores.logsumexp(dim=1) - model.nce[0].log_z).exp().mean())


def train_and_probe(split: Split, arm: Arm, trial: Trial) -> Outcome:
    model, losses, _ = arm.fit(split.pretraining, trial)
    total = total_probability(model) if model.nce else np.nan
    return Outcome(photographs.probe(arm, model, split, trial.device), losses, total)


def main_arms(s: Settings) -> dict[str, Arm]:
    """The arms that every seed trains."""
    banks = {f"bank{count}": arm_for(s, negatives=count) for count in (MANY, FEW)}
    return {"frozen_z": arm_for(s, negatives=MANY, z_momentum=1.0), **banks}


def other_arms(s: Settings) -> dict[str, Arm]:
    """The arms that decide no claim."""
    temperatures = {f"tau{t:g}": replace(s, temperature=t) for t in s.other_temperatures}
    return {
        "running_z": arm_for(s, negatives=MANY, z_momentum=0.99),
        "full": arm_for(s, negatives=None),
        **{name: arm_for(other, negatives=MANY) for name, other in temperatures.items()},
        **{f"bank{count}": arm_for(s, negatives=count) for count in s.other_counts},
        "in_batch": arm_for(s),
    }


def outcomes(run: Run[Settings], seed: int, arms: dict[str, Arm]) -> dict[str, Outcome]:
    split = draw(run)
    return run.each(train_and_probe, {n: (split, arm, run.trial(seed)) for n, arm in arms.items()})


def costs(arm: Arm, bank_sizes: tuple[int, ...]) -> Measurements:
    light = torch.randn(arm.recipe.batch, 1, arm.views.size, arm.views.size)
    return loss_costs(arm.encoders()[0], light, photographs.EMBEDDING, MANY, bank_sizes)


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
    s, arm = run.settings, arm_for(run.settings)
    measured = _measurements(outcomes(run, seed, other_arms(s)))
    untrained = run.once(photographs.probe_untrained, draw(run), arm, run.trial(seed))
    return measured | {"untrained_probe": untrained} | run.once(costs, arm, s.costed_banks)


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    return ending_in(measured, "_total") | photographs.signed_scores(run)
