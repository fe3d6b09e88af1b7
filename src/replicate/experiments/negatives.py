"""Chapter 7: how many negatives, from where, and at what temperature."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from replicate.datasets.photographs import Split
from replicate.information import sampled_bound
from replicate.losses.infonce import cosine_scores
from replicate.methods.cmc import Contrastive
from replicate.metrics.costs import loss_costs
from replicate.runs.run import Measurements, Run
from replicate.setups import photographs
from replicate.setups.fixed_scores import ending_in
from replicate.setups.photographs import GPU, QUICK, PhotographArm, arm_for, crop_embeddings, draw
from replicate.training.loop import Trial

# Numbers of negatives.
ONE = 1
FEW = 16
MANY = 4096
TUNED_COUNTS = (ONE, 2, 4, FEW, 256)
OneForEachCount = Annotated[tuple[PositiveFloat, ...], Field(min_length=5, max_length=5)]
SCORED = 4000  # test images on which a bound is taken


@dataclass(frozen=True)
class Settings(photographs.PhotographSettings):
    """Here ``temperature`` is that of the softmax with MANY negatives."""

    tuned_temperatures: OneForEachCount = (0.15, 0.15, 0.3, 0.15, 0.3)
    nce_temperature: PositiveFloat = 0.15
    other_counts: tuple[PositiveInt, ...] = (2, 4, 256)
    other_temperatures: tuple[PositiveFloat, ...] = (0.05, 1.0)
    costed_banks: tuple[Annotated[int, Field(ge=2)], ...] = (5_000, 105_000)

    def temperature_for(self, count: int) -> float:
        """Return the temperature for so many negatives, interpolated between the tuned ones."""
        counts = [*TUNED_COUNTS, MANY]
        temperatures = [*self.tuned_temperatures, self.temperature]
        return float(np.interp(np.log(count), np.log(counts), temperatures))


SETTINGS = {
    "quick": Settings(
        **QUICK, stored_size=24, other_counts=(4,), other_temperatures=(0.5,), costed_banks=(5000,)
    ),
    "cpu": Settings(temperature=0.3),
    # In so few steps, a bank of 105,000 would be rewritten only twice.
    "gpu": Settings(
        **GPU, width=32, steps=1000, temperature=0.3, unlabelled=0, other_counts=(2, 4, 256, 16_384)
    ),
}
MINIATURE = {"batch": 16, "width": 4, "costed_banks": (100,)}
THINNING = {"stl10": 13}


class Outcome(NamedTuple):
    probe: float
    losses: np.ndarray
    bound: float  # nan without a draw from a bank
    total_probability: float  # NCE's p, summed over the bank; nan for a softmax


def total_probability(model: Contrastive) -> float:
    """Return NCE's p = exp(score) / Z summed over the bank, as a mean over anchors. Ideally 1."""
    light, colour = model.banks
    scores = cosine_scores(light.entries[:500], colour.entries, model.recipe.temperature)
    return float((scores.logsumexp(dim=1) - model.nce[0].log_z).exp().mean())


def train_and_probe(split: Split, arm: PhotographArm, trial: Trial) -> Outcome:
    """Train the arm and score it. The bound has training's temperature and number of negatives."""
    fit = arm.fit(split.pretraining, trial)
    model = fit.network
    bound = np.nan
    if arm.recipe.negatives:
        light, colour = crop_embeddings(arm, model, split.test.images[:SCORED], trial.device)
        bound = sampled_bound(light, colour, arm.recipe.temperature, arm.recipe.negatives)
    total = total_probability(model) if model.nce else np.nan
    return Outcome(photographs.probe(arm, model, split, trial.device), fit.losses, bound, total)


def bank_arm(settings: Settings, count: int) -> PhotographArm:
    """Return the arm of a softmax over so many negatives from a bank."""
    return arm_for(settings, count, temperature=settings.temperature_for(count))


def nce_arm(settings: Settings, z_momentum: float) -> PhotographArm:
    return arm_for(settings, MANY, temperature=settings.nce_temperature, z_momentum=z_momentum)


def main_arms(settings: Settings) -> dict[str, PhotographArm]:
    """Return the arms that every seed trains."""
    arms = {"frozen_z": nce_arm(settings, z_momentum=1.0)}
    for count in (MANY, FEW, ONE):
        arms[f"bank{count}"] = bank_arm(settings, count)
    return arms


def other_arms(settings: Settings) -> dict[str, PhotographArm]:
    """Return the arms that decide no claim."""
    arms = {
        "running_z": nce_arm(settings, z_momentum=0.99),
        "full": arm_for(settings, negatives=None),
    }
    for temperature in settings.other_temperatures:
        arms[f"tau{temperature:g}"] = arm_for(settings, MANY, temperature=temperature)
    for count in settings.other_counts:
        arms[f"bank{count}"] = bank_arm(settings, count)
    arms["in_batch"] = arm_for(settings)
    return arms


def measure_arms(run: Run[Settings], seed: int, arms: dict[str, PhotographArm]) -> Measurements:
    """Train the arms. Each gets a probe, a bank's softmax its bound, and NCE its total."""
    split = draw(run)
    calls = {name: (split, arm, run.trial(seed)) for name, arm in arms.items()}
    outcomes = run.each(train_and_probe, calls)
    probes = {}
    bounds = {}
    totals = {}
    for name, outcome in outcomes.items():
        probes[f"{name}_probe"] = outcome.probe
        if name.startswith("bank"):
            bounds[f"{name}_bound"] = outcome.bound
        if name.endswith("_z"):
            totals[f"{name}_total"] = outcome.total_probability
    return probes | bounds | totals


def costs(arm: PhotographArm, bank_sizes: tuple[int, ...]) -> Measurements:
    """Return the time and the memory that each loss takes, beside the L encoder's."""
    model = arm.cmc()
    light = torch.randn(arm.recipe.batch, 1, arm.views.size, arm.views.size)
    return loss_costs(model.encoders[0], light, model.heads[0].width, MANY, bank_sizes)


def measure(run: Run[Settings], seed: int) -> Measurements:
    measured = measure_arms(run, seed, main_arms(run.settings))
    measured["nce_gap"] = measured["frozen_z_probe"] - measured[f"bank{MANY}_probe"]
    measured["untrained_probe"] = photographs.untrained_probes(run, arm_for(run.settings))[seed]
    return measured


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    measured = measure_arms(run, seed, other_arms(run.settings))
    return measured | run.once(costs, arm_for(run.settings), run.settings.costed_banks)


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    return ending_in(measured, "_total", "_bound") | photographs.signed_scores(run)
