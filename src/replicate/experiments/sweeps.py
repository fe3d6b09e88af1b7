"""What chapters 7 and 9 share: chapter 6's set-up, made small enough to train many arms."""

from dataclasses import dataclass
from typing import Any

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from replicate.experiments.run import HeldOut, Run
from replicate.experiments.stl10 import Split, split_images
from replicate.experiments.two_views import Recipe
from replicate.training import Schedule


@dataclass(frozen=True)
class SweepSettings:
    seeds: PositiveInt = 4
    held_out: HeldOut = "test"
    stored_size: PositiveInt = 48  # crops are cut from images of this size
    size: PositiveInt = 32
    width: PositiveInt = 16
    smallest_area: PositiveFloat = 0.2
    steps: PositiveInt = 600
    batch: PositiveInt = 128
    peak_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.0
    temperature: PositiveFloat = 0.2


QUICK: dict[str, Any] = {"seeds": 1, "size": 16, "width": 4, "steps": 20, "batch": 32}
# 240 passes over 105,000 images, as in chapter 6.
GPU: dict[str, Any] = {
    "stored_size": 96,
    "size": 64,
    "width": 96,
    "steps": 98_000,
    "batch": 256,
    "peak_rate": 1e-3,
    "weight_decay": 1e-6,
    "temperature": 0.1,
}


def draw(run: Run[Any]) -> Split:
    s: SweepSettings = run.settings
    return run.once(split_images, run.data["stl10"], s.stored_size, s.held_out)


def recipe_for(s: SweepSettings) -> Recipe:
    schedule = Schedule(s.steps, s.peak_rate, s.weight_decay)
    return Recipe("contrastive", schedule, s.batch, s.size, s.width, s.smallest_area, s.temperature)
