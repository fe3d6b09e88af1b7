"""Chapter 11: CMC beside SimCLR on STL-10, with equal parameters, batches and steps."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from replicate.datasets.photographs import Split
from replicate.methods.rivals import SimCLR
from replicate.models.encoders import mlp
from replicate.runs import photographs
from replicate.runs.photographs import GPU, QUICK, Arm, arm_for, draw
from replicate.runs.run import Measurements, Run
from replicate.training.loop import Trial
from replicate.views.photographs import ChangedCopies


@dataclass(frozen=True)
class Settings(photographs.PhotographSettings):
    """``width``, ``peak_rate`` and ``temperature`` are CMC's."""

    width: PositiveInt = 17  # SimCLR's is then 24, and the parameters match within 1%
    steps: PositiveInt = 1500
    peak_rate: PositiveFloat = 5e-3
    simclr_rate: PositiveFloat = 5e-3
    simclr_temperature: PositiveFloat = 0.2
    distortion: NonNegativeFloat = 0.5  # what SimCLR's authors use for pictures of 32 pixels


SETTINGS = {
    "quick": replace(Settings(**QUICK), width=5),
    "cpu": Settings(),
    "gpu": Settings(**GPU, simclr_rate=1e-3),
}
MINIATURE = {"batch": 16, "width": 5}
THINNING = {"stl10": 13}


def simclr_arm(s: Settings) -> Arm:
    """One encoder as large as CMC's two together: parameters grow with the width's square."""
    own = replace(s, peak_rate=s.simclr_rate, temperature=s.simclr_temperature)
    arm = arm_for(replace(own, width=round(math.sqrt(2) * s.width)))
    return replace(arm, views=ChangedCopies(s.size, s.smallest_area, s.distortion))


def simclr_model(arm: Arm, cmc: Arm) -> SimCLR:
    """Its head has as many parameters as CMC's two."""
    embedding = photographs.EMBEDDING
    with torch.device("meta"):  # draws no random numbers
        weights = photographs.HIDDEN * sum(each.width + embedding for each in cmc.encoders())
    (encoder,) = arm.encoders()
    head = mlp(encoder.width, round(weights / (encoder.width + embedding)), embedding)
    return SimCLR(encoder, head, arm.recipe.temperature)


def train_and_probe(split: Split, arm: Arm, build: Any, trial: Trial) -> float:
    model = arm.fit(split.pretraining, trial, build).network
    return photographs.probe(arm, model, split, trial.device)


def probes(run: Run[Settings]) -> dict[tuple[str, int], float]:
    """Every arm and seed at once, the slowest first, which keeps all cores busy."""
    s, split, calls = run.settings, draw(run), {}
    cmc, simclr = arm_for(s), simclr_arm(s)
    arms = {"simclr": simclr, "crops_only": simclr_arm(replace(s, distortion=0)), "cmc": cmc}
    for name, arm in arms.items():
        build = None if name == "cmc" else partial(simclr_model, arm, cmc)
        for seed in range(1 if name == "crops_only" else s.seeds):
            calls[name, seed] = (split, arm, build, run.trial(seed))
    return run.each(train_and_probe, calls)


def measure(run: Run[Settings], seed: int) -> Measurements:
    scores = probes(run)
    return {"cmc_probe": scores["cmc", seed], "simclr_probe": scores["simclr", seed]}


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    arms = {"simclr": simclr_arm(run.settings), "cmc": arm_for(run.settings)}
    calls = {f"untrained_{n}_probe": (draw(run), arm, run.trial(seed)) for n, arm in arms.items()}
    untrained = run.each(photographs.probe_untrained, calls)
    return {"crops_only_probe": probes(run)["crops_only", seed]} | untrained


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    features = photographs.untrained_summary(run, simclr_arm(run.settings))
    return photographs.signed_scores(run) | {"simclr_features": features}
