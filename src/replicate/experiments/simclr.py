"""Chapter 11: CMC beside SimCLR on STL-10, with equal parameters, batches and steps."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn

from replicate.encoders import GRID, mlp, pooled, view_encoder
from replicate.experiments.batches import fit_on_batches, untrained
from replicate.experiments.run import Measurements, Run
from replicate.experiments.stl10 import Split, photograph_scores, probe_features
from replicate.experiments.stl10 import load as load
from replicate.experiments.sweeps import GPU, QUICK, SweepSettings, draw, recipe_for
from replicate.experiments.two_views import EMBEDDING, Recipe, fit_views, untrained_views
from replicate.losses.simclr import nt_xent
from replicate.runs.fixed import summary
from replicate.training import embed
from replicate.views import random_crops, resized
from replicate.views.distortion import distorted_colours

Arm = Literal["simclr", "cmc", "crops_only", "untrained_simclr", "untrained_cmc"]


@dataclass(frozen=True)
class Settings(SweepSettings):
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


class SimCLR(nn.Module):
    """One encoder for both copies of an image, as large as CMC's two together."""

    def __init__(self, recipe: Recipe, distortion: float) -> None:
        super().__init__()
        self.recipe, self.distortion = recipe, distortion
        width = round(math.sqrt(2) * recipe.width)  # parameters grow with the width's square
        features, cmc_features = (8 * w * GRID**2 for w in (width, recipe.width))
        hidden = round(2 * 512 * (cmc_features + EMBEDDING) / (features + EMBEDDING))
        self.encoder, self.head = view_encoder(3, width), mlp(features, hidden, EMBEDDING)

    def forward(self, images: Tensor) -> Tensor:
        return self.features(resized(images, self.recipe.size))

    def features(self, rgb: Tensor) -> Tensor:
        return pooled(self.encoder(4 * rgb - 2))

    def changed(self, rgb: Tensor, generator: Generator) -> Tensor:
        crops = random_crops(rgb, self.recipe.size, self.recipe.smallest_area, generator)
        return distorted_colours(crops, self.distortion, generator) if self.distortion else crops

    def loss(self, images: Tensor, rows: Tensor, generator: Generator) -> Tensor:
        copies = self.changed(torch.cat([images, images]) / 255, generator)
        first, second = self.head(self.features(copies)).chunk(2)
        return nt_xent(first, second, self.recipe.temperature)


def simclr_recipe(s: Settings) -> Recipe:
    return recipe_for(replace(s, peak_rate=s.simclr_rate, temperature=s.simclr_temperature))


def train_and_probe(
    split: Split, arm: Arm, recipe: Recipe, distortion: float, seed: int, device: torch.device
) -> float:
    images = torch.as_tensor(split.pretraining)

    def build() -> nn.Module:
        return SimCLR(recipe, 0.0 if arm == "crops_only" else distortion)

    if arm == "cmc":
        model = fit_views(split.pretraining, None, recipe, seed, device).network
    elif arm == "untrained_cmc":
        model = untrained_views(split.pretraining, recipe, seed)
    elif arm == "untrained_simclr":
        model = untrained(build, images, recipe.batch, seed)
    else:
        model = fit_on_batches(build, images, recipe.batch, recipe.schedule, seed, device).network
    return probe_features(model, split, device)


def probes(run: Run[Settings]) -> dict[tuple[Arm, int], float]:
    """Every arm and seed at once, the slowest first, which keeps all cores busy."""
    s, split, seeds = run.settings, draw(run), range(run.settings.seeds)
    arms: list[tuple[Arm, int]] = [("simclr", seed) for seed in seeds]
    arms += [("crops_only", 0), *(("cmc", seed) for seed in seeds)]
    arms += [("untrained_simclr", 0), ("untrained_cmc", 0)]
    calls = {}
    for arm, seed in arms:
        recipe = recipe_for(s) if arm.endswith("cmc") else simclr_recipe(s)
        calls[arm, seed] = (split, arm, recipe, s.distortion, seed, run.device)
    return run.each(train_and_probe, calls)


def measure(run: Run[Settings], seed: int) -> Measurements:
    scores = probes(run)
    return {"cmc_probe": scores["cmc", seed], "simclr_probe": scores["simclr", seed]}


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    return {
        f"{arm}_probe": v for (arm, _), v in probes(run).items() if arm not in ("cmc", "simclr")
    }


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    split, recipe = draw(run), simclr_recipe(run.settings)
    images = torch.as_tensor(split.train.images)
    model = untrained(lambda: SimCLR(recipe, 0), images, recipe.batch, 0)
    features = {"simclr_features": summary(embed(model, split.test.images))}
    return photograph_scores(split, recipe_for(run.settings)) | features
