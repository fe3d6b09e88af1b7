"""The authors' recipe, the book's, the steps between them, and the rivals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from replicate.experiments.scale.settings import Settings
from replicate.methods.moco import MoCo
from replicate.methods.rivals import Predictive
from replicate.models.encoders import Encoder, linear_head, picture_head
from replicate.setups.photographs import PhotographArm, arm_for
from replicate.setups.simclr import simclr_arm_for
from replicate.views.splits import split_views
from replicate.views.view_sets import TwiceCropped

# The authors' values.
NEGATIVES = 4096
TEMPERATURE = 0.07
WEIGHT_DECAY = 1e-4
FROZEN = 1.0  # as the momentum of NCE's normaliser

COUNTS = (1, 4, 16, 64, 256, 1024, 8192)  # the other numbers of negatives
Cost = Callable[[PhotographArm], float]


@dataclass(frozen=True)
class HeadedArm(PhotographArm):
    """An arm that chooses its head, which is made from the number of features."""

    head: Callable[[int], Encoder] = linear_head

    def heads(self, encoders: Sequence[Encoder]) -> Sequence[nn.Module]:
        return [self.head(encoder.width) for encoder in encoders]


@dataclass(frozen=True)
class MoCoArm(HeadedArm):
    momentum: float = 0.999

    def new_model(self, samples: int) -> MoCo:
        encoders = self.encoders()
        heads = self.heads(encoders)
        return MoCo(encoders, heads, self.recipe.temperature, NEGATIVES, self.momentum)


@dataclass(frozen=True)
class PredictiveArm(PhotographArm):
    def new_model(self, samples: int) -> Predictive:
        return Predictive(self.encoders(), self.views.channels, "l2")


def with_sgd(settings: Settings, rate: float, negatives: int = 0, **choices: Any) -> HeadedArm:
    """Return an arm with the authors' optimiser, temperature, crop and head."""
    theirs = replace(
        settings,
        optimiser="sgd",
        peak_rate=rate,
        weight_decay=WEIGHT_DECAY,
        temperature=TEMPERATURE,
    )
    arm = arm_for(theirs, negatives, **choices)
    return HeadedArm(arm.encoder, arm.recipe, replace(arm.views, one_crop=True), arm.widths)


def authors_arm(settings: Settings, negatives: int = NEGATIVES) -> HeadedArm:
    return with_sgd(settings, settings.authors_rate, negatives, z_momentum=FROZEN)


def moco_arm(settings: Settings) -> MoCoArm:
    arm = with_sgd(settings, settings.moco_rate)
    views = TwiceCropped(**vars(arm.views))
    return MoCoArm(arm.encoder, arm.recipe, views, arm.widths, momentum=settings.moco_momentum)


def predictive_arm(settings: Settings) -> PredictiveArm:
    arm = with_sgd(settings, settings.predictive_rate)
    return PredictiveArm(arm.encoder, arm.recipe, arm.views, arm.widths)


def steps_to_the_book(settings: Settings) -> dict[str, PhotographArm]:
    """Return the arms that lead from the authors' recipe to the book's, by one change each."""
    softmax = with_sgd(settings, settings.softmax_rate, NEGATIVES)
    separate_crops = replace(softmax, views=replace(softmax.views, one_crop=False))
    no_bank = replace(softmax.recipe, negatives=0, shared_negatives=False)
    in_batch = replace(separate_crops, recipe=no_bank)
    warmer = replace(in_batch, recipe=replace(no_bank, temperature=settings.temperature))
    return {
        "softmax": softmax,
        "separate_crops": separate_crops,
        "in_batch": in_batch,
        "warmer": warmer,
        "hidden_layer": replace(warmer, head=picture_head),
        "book": arm_for(settings),
    }


def feature_count(arm: PhotographArm) -> float:
    return sum(encoder.width for encoder in arm.encoders())


def parameter_count(arm: PhotographArm) -> float:
    return sum(weights.numel() for weights in nn.ModuleList(arm.encoders()).parameters())


@torch.no_grad()
def operation_count(arm: PhotographArm) -> float:
    """Return the floating-point operations that the encoders spend on one picture's crops."""
    picture = torch.zeros(1, 3, arm.views.size, arm.views.size, dtype=torch.uint8)
    stored = [view.float() for view in arm.views.stored(picture)]
    crops = arm.views.drawn(stored, torch.Generator())
    with FlopCounterMode(display=False) as counter:
        for encoder, crop in zip(arm.encoders(), crops, strict=True):
            encoder.eval()(crop)
    return counter.get_total_flops()


@cache
def simclr_arm(settings: Settings, cost: Cost) -> PhotographArm:
    """Return the narrowest SimCLR whose cost is at least that of the book's recipe."""
    tuned = replace(
        settings, peak_rate=settings.simclr_rate, temperature=settings.simclr_temperature
    )
    wanted = cost(arm_for(settings))
    width = 1
    while cost(simclr_arm_for(tuned, width, settings.distortion)) < wanted:
        width += 1
    return simclr_arm_for(tuned, width, settings.distortion)


def all_arms(settings: Settings) -> dict[str, PhotographArm]:
    """Return every arm by its name."""
    authors = authors_arm(settings)
    ydbdr = replace(authors.views, convert=partial(split_views, split="Y/DbDr"))
    arms = {
        "authors": authors,
        "ydbdr": replace(authors, views=ydbdr),
        "half_width": authors_arm(replace(settings, width=max(1, settings.width // 2))),
        "double_width": authors_arm(replace(settings, width=2 * settings.width)),
        "moco": moco_arm(settings),
        "predictive": predictive_arm(settings),
        "simclr": simclr_arm(settings, operation_count),
        "simclr_parameters": simclr_arm(settings, parameter_count),
        "simclr_features": simclr_arm(settings, feature_count),
    }
    for count in COUNTS:
        arms[f"negatives{count}"] = authors_arm(settings, count)
    return arms | steps_to_the_book(settings)
