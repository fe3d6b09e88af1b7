"""Chapter 13: learning with no negatives, on chapter 11's two changed copies of a photograph."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn

from replicate.datasets.photographs import Split
from replicate.devices import Device, seed_device
from replicate.methods.cmc import Branches
from replicate.methods.rivals import SimCLR
from replicate.methods.without_negatives import Attraction, SimSiam, VICReg
from replicate.metrics import sphere
from replicate.runs.parts import FIRST_FRESH_SEED
from replicate.runs.run import Measurements, Run
from replicate.setups import photographs
from replicate.setups.fields import Distortion
from replicate.setups.fixed_scores import fixed_arrays
from replicate.setups.photographs import GPU, QUICK, PhotographArm, draw
from replicate.setups.simclr import simclr_arm_for
from replicate.training.loop import Trial

SCORED = 2000  # held-out pictures whose embeddings are described
Method = Callable[..., Branches]  # from an encoder and its head


@dataclass(frozen=True)
class Settings(photographs.PhotographSettings):
    """The rate, the temperature and the distortion are those of chapter 11's SimCLR."""

    steps: PositiveInt = 600
    own_steps: PositiveInt = 400  # of the reader's own trainings
    peak_rate: PositiveFloat = 8e-3
    temperature: PositiveFloat = 0.2
    distortion: Distortion = 0.5


SETTINGS = {
    "quick": replace(Settings(**QUICK), stored_size=24, steps=20, own_steps=100),
    "cpu": Settings(),
    "gpu": Settings(**GPU, width=48, steps=2500, unlabelled=20_000),
}
FIRST_SEED = FIRST_FRESH_SEED
MINIATURE = {"batch": 16, "width": 4}
THINNING = {"stl10": 13}
OF_EVERY_SEED = ("simsiam", "no_stop", "vicreg", "no_variance", "untrained")
OF_ONE_SEED = ("infonce", "attraction")


def shared_arm(settings: Settings) -> PhotographArm:
    """Return the views, the encoder and the schedule, which all the methods share."""
    return simclr_arm_for(settings, settings.width, settings.distortion)


def methods(settings: Settings) -> dict[str, Method | None]:
    return {
        "infonce": partial(SimCLR, temperature=settings.temperature),
        "attraction": Attraction,
        "simsiam": SimSiam,
        "no_stop": partial(SimSiam, stops_gradient=False),
        "vicreg": VICReg,
        "no_variance": partial(VICReg, variance_weight=0),
        "untrained": None,
    }


def new_model(arm: PhotographArm, method: Method) -> Branches:
    (encoder,) = arm.encoders()
    (head,) = arm.heads([encoder])
    return method(encoder, head)


@torch.no_grad()
def embedded_copies(
    arm: PhotographArm, model: nn.Module, images: np.ndarray, device: Device = "cpu"
) -> tuple[Tensor, Tensor]:
    """Return the embeddings of a first and of a second changed copy of each image."""
    generator = Generator(device).manual_seed(0)
    firsts = []
    seconds = []
    for batch in torch.as_tensor(images).split(125):
        (z,) = model.to(device)(arm.views.drawn([batch.to(device)], generator))
        first, second = z.cpu().chunk(2)
        firsts.append(first)
        seconds.append(second)
    return torch.cat(firsts), torch.cat(seconds)


def untrained_model(
    arm: PhotographArm, images: np.ndarray, seed: int, device: Device = "cpu"
) -> Branches:
    """Return the encoder and head that training starts from, with batch normalisation fitted."""
    seed_device(seed)
    model = new_model(arm, Attraction)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.momentum = None  # a plain mean over the batches
    embedded_copies(arm, model, images[:1000], device)
    return model.cpu().eval()


def geometry(first: Tensor, second: Tensor) -> Measurements:
    return {
        "radius": sphere.radius(first),
        "alignment": sphere.alignment(first, second),
        "uniformity": sphere.uniformity(first),
        "dimensions": sphere.effective_dimensions(first),
    }


def train_and_score(
    split: Split, arm: PhotographArm, method: Method | None, trial: Trial
) -> Measurements:
    """Train by the method, or not at all. Probe the features, and describe the embeddings."""
    if method is None:
        model = untrained_model(arm, split.pretraining, trial.seed, trial.device)
    else:
        model = arm.fit(split.pretraining, trial, partial(new_model, arm, method)).network
    copies = embedded_copies(arm, model, split.test.images[:SCORED], trial.device)
    return {"probe": photographs.probe(arm, model, split, trial.device)} | geometry(*copies)


def scores(
    run: Run[Settings], names: Sequence[str], seed: int, seeds: Iterable[int]
) -> Measurements:
    """Return one seed's scores of these methods. All the ``seeds`` train at once."""
    split = draw(run)
    arm = shared_arm(run.settings)
    calls = {}
    for name in names:
        method = methods(run.settings)[name]
        for each_seed in seeds:
            calls[name, each_seed] = (split, arm, method, run.trial(each_seed))
    by_method = run.each(train_and_score, calls)
    measured = {}
    for name in names:
        for score, value in by_method[name, seed].items():
            measured[f"{name}_{score}"] = value
    return measured


def measure(run: Run[Settings], seed: int) -> Measurements:
    return scores(run, OF_EVERY_SEED, seed, sorted({seed, *run.seeds}))


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    return scores(run, OF_ONE_SEED, seed, [seed])


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    first, second = map(torch.as_tensor, fixed_arrays((50, 8), (50, 8)))
    fixed = {f"fixed_{name}": value for name, value in geometry(first, second).items()}
    features = photographs.untrained_summary(run, shared_arm(run.settings))
    return photographs.signed_scores(run) | fixed | {"simclr_features": features}
