"""Chapter 8: more than two views.

Its main part is on rooms, with one look at synthetic factors. The parts "weights", "transfer" and
"flow" are on those factors, on rooms against prediction, and on video.
"""

from dataclasses import dataclass

from pydantic import PositiveInt

from replicate.experiments.many_views import factors, flow, rooms, transfer
from replicate.runs.parts import FIRST_FRESH_SEED
from replicate.runs.run import Measurements, Run
from replicate.setups.factors import FactorSettings
from replicate.setups.fixed_scores import fixed_correlation
from replicate.setups.rooms import GPU, QUICK


@dataclass(frozen=True)
class Settings(rooms.Settings, FactorSettings):
    narrower_dimensions: PositiveInt = 2
    wider_dimensions: PositiveInt = 7


SETTINGS = {
    "quick": Settings(**QUICK, factor_steps=100, supervised_steps=50, probe_steps=40),
    "cpu": Settings(),
    "gpu": Settings(**GPU),
}
FIRST_SEED = FIRST_FRESH_SEED
MINIATURE = {"width": 4, "room_batch": 8}
THINNING = {"nyu": 8}
PARTS = {"weights": factors.WEIGHTS, "transfer": transfer.PART, "flow": flow.PART}


def measure(run: Run[Settings], seed: int) -> Measurements:
    return rooms.measure(run, seed)


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    settings = run.settings
    measured = rooms.measure_once(run, seed)
    measured |= factors.each_factor(run, seed)
    measured |= factors.correlations(run, seed, settings.factor_dimensions)
    measured |= factors.correlations(run, seed, settings.narrower_dimensions, "narrower_")
    measured |= factors.correlations(run, seed, settings.wider_dimensions, "wider_")
    return measured


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    continuous = {name: value for name, value in measured.items() if "_r2_" in name}
    return continuous | rooms.fixed_scores() | {"fixed_correlation": fixed_correlation()}
