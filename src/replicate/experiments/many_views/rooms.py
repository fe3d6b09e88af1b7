"""Four views of rooms, judged by segmentation: the paper's Figure 4, and its Tables 3 and 4."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, get_args

from pydantic import PositiveFloat, PositiveInt

from replicate.datasets.nyu import VIEWS
from replicate.metrics.segmentation import Segmentation, segmentation_scores
from replicate.runs.run import Measurements, Run
from replicate.setups.fixed_scores import fixed_arrays
from replicate.setups.rooms import (
    LayerCount,
    PatchLoss,
    RoomArm,
    RoomSettings,
    draw_rooms,
    room_arm,
    train_and_segment,
)

PARTNERS = ("ab", "depth", "normals")
PROBED_FROM_EVERY_VIEW = ("core", "full", "untrained")  # the other arms are probed from L alone


@dataclass(frozen=True)
class Settings(RoomSettings):
    one_view_temperature: PositiveFloat = 0.4  # these two were tuned for Deep InfoMax
    one_view_layers: LayerCount = 2
    supervised_steps: PositiveInt = 3600
    supervised_rate: PositiveFloat = 7e-3
    probe_steps: PositiveInt = 400


def main_arms(settings: Settings) -> dict[str, RoomArm]:
    """Return the arms that every seed trains, the slowest first."""
    core = room_arm(settings)
    arms = {"full": replace(core, recipe=replace(core.recipe, graph="full")), "core": core}
    arms["three_views"] = replace(core, views=core.views[:3])
    for partner in PARTNERS:
        arms[f"with_{partner}"] = replace(core, views=("L", partner))
    alone = replace(
        settings,
        patch_loss="global_local",
        room_temperature=settings.one_view_temperature,
        local_layers=settings.one_view_layers,
    )
    arms["one_view"] = replace(room_arm(alone), views=("L",))
    arms["untrained"] = replace(core, objective="untrained")
    return arms


def other_arms(settings: Settings) -> dict[str, RoomArm]:
    """Return the arms that decide no claim."""
    longer = replace(
        settings, room_steps=settings.supervised_steps, room_rate=settings.supervised_rate
    )
    arms = {"supervised": replace(room_arm(longer), views=("L",), objective="supervised", jitter=0)}
    for loss in get_args(PatchLoss):
        if loss != settings.patch_loss:
            arms[loss] = replace(room_arm(settings), objective=loss)
    return arms


def segment(run: Run[Any], seed: int, arms: dict[str, RoomArm]) -> Measurements:
    """Train each arm, and return the scores of its segmentation probes."""
    split = draw_rooms(run)
    calls = {}
    for name, arm in arms.items():
        probed = len(VIEWS) if name in PROBED_FROM_EVERY_VIEW else 1
        calls[name] = (split, arm, probed, run.settings.probe_steps, run.trial(seed))
    measured: Measurements = {}
    for name, by_view in run.each(train_and_segment, calls).items():
        measured |= _scores(name, by_view)
    return measured


def _scores(arm: str, by_view: dict[str, Segmentation]) -> Measurements:
    measured = {f"{arm}_{view}_miou": probe.mean_iou for view, probe in by_view.items()}
    measured[f"{arm}_L_accuracy"] = by_view["L"].pixel_accuracy
    others = [probe.mean_iou for view, probe in by_view.items() if view != "L"]
    if others:
        measured[f"{arm}_others_miou"] = fmean(others)
    return measured


def measure(run: Run[Any], seed: int) -> Measurements:
    return segment(run, seed, main_arms(run.settings))


def measure_once(run: Run[Any], seed: int) -> Measurements:
    return segment(run, seed, other_arms(run.settings))


def fixed_scores() -> Measurements:
    """Return the scores of a fixed segmentation, for a signature."""
    first_noise, second_noise = fixed_arrays((500,), (500,))
    predicted = abs(3 * first_noise).astype(int)
    true = abs(3 * second_noise).astype(int)
    mean_iou, accuracy = segmentation_scores(predicted, true)
    return {"fixed_miou": mean_iou, "fixed_accuracy": accuracy}
