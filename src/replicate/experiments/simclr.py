"""Chapter 11: CMC beside SimCLR on STL-10, with equal features, batches and steps."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from pydantic import PositiveFloat, PositiveInt

from replicate.datasets.photographs import Split
from replicate.datasets.ucf101 import Clips, split_clips
from replicate.runs.run import Measurements, Run
from replicate.setups import photographs
from replicate.setups.clips import ClipDataset, action_hits
from replicate.setups.fields import Distortion
from replicate.setups.photographs import GPU, QUICK, PhotographArm, arm_for, draw
from replicate.setups.simclr import simclr_arm_for
from replicate.training.loop import Trial


@dataclass(frozen=True)
class Settings(photographs.PhotographSettings):
    """Here ``width``, ``peak_rate`` and ``temperature`` are CMC's."""

    clip_dataset: ClipDataset = "ucf101"  # probed, and never trained on
    steps: PositiveInt = 600
    peak_rate: PositiveFloat = 8e-3
    simclr_rate: PositiveFloat = 8e-3
    simclr_temperature: PositiveFloat = 0.2
    distortion: Distortion = 0.5  # what SimCLR's authors use for pictures of 32 pixels


SETTINGS = {
    "quick": Settings(**QUICK, stored_size=24),
    "cpu": Settings(),
    "gpu": Settings(**GPU, width=32, steps=2500, unlabelled=20_000),
}
MINIATURE = {"batch": 16, "width": 4}
THINNING = {"stl10": 13}


class Outcome(NamedTuple):
    probe: float  # on the photographs
    action_probe: float  # on the frames of the clips


def simclr_arm(settings: Settings) -> PhotographArm:
    """Return SimCLR's arm.

    Its one encoder is as wide as CMC's two together, so that the probe reads as many features.
    """
    tuned = replace(
        settings, peak_rate=settings.simclr_rate, temperature=settings.simclr_temperature
    )
    return simclr_arm_for(tuned, sum(settings.widths), settings.distortion)


def train_and_probe(
    split: Split, clips: tuple[Clips, Clips], arm: PhotographArm, trained: bool, trial: Trial
) -> Outcome:
    """Train the arm on the photographs, or leave it untrained, and probe it on both data sets."""
    if trained:
        model = arm.fit(split.pretraining, trial).network
    else:
        model = arm.untrained(split.train.images, trial.seed, trial.device)
    model.to(trial.device)
    hits = action_hits(clips, arm, model, trial.device)
    return Outcome(photographs.probe(arm, model, split, trial.device), float(hits.mean()))


def outcomes(run: Run[Settings]) -> dict[tuple[str, int], Outcome]:
    """Train and probe every arm and seed at once, the slowest first, which keeps all cores busy."""
    settings = run.settings
    split = draw(run)
    clip_dataset = run.data[settings.clip_dataset]
    clips = run.once(split_clips, clip_dataset, settings.stored_size, settings.held_out)
    crops_only = simclr_arm(replace(settings, distortion=0))
    calls = {("crops_only", 0): (split, clips, crops_only, True, run.trial(0))}
    arms = {"simclr": simclr_arm(settings), "cmc": arm_for(settings)}
    for trained in (True, False):
        for method, arm in arms.items():
            name = method if trained else f"untrained_{method}"
            for seed in range(settings.seeds):
                calls[name, seed] = (split, clips, arm, trained, run.trial(seed))
    return run.each(train_and_probe, calls)


def _before_and_after(name: str, before: float, after: float) -> Measurements:
    return {
        f"{name}_probe": after,
        f"untrained_{name}_probe": before,
        f"{name}_gain": after - before,
    }


def measure(run: Run[Settings], seed: int) -> Measurements:
    by_arm = outcomes(run)
    measured: Measurements = {}
    for method in ("cmc", "simclr"):
        before = by_arm[f"untrained_{method}", seed]
        after = by_arm[method, seed]
        measured |= _before_and_after(method, before.probe, after.probe)
        measured |= _before_and_after(f"{method}_action", before.action_probe, after.action_probe)
    return measured


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    return {"crops_only_probe": outcomes(run)["crops_only", seed].probe}


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    features = photographs.untrained_summary(run, simclr_arm(run.settings))
    return photographs.signed_scores(run) | {"simclr_features": features}
