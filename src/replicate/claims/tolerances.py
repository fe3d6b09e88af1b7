"""How far a measurement may move when a chapter is run again, and nothing is wrong."""

import math
import re
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

FALSE_ALARMS = 0.01  # the chance aimed at, for all the numbers of one comparison together
CAUTION = 1.5  # a few seeds often understate the spread
OTHER_DATA = 3  # so many floors are added when the data differ


class Kind(NamedTuple):
    """Each size is ``(absolute, relative)``: their sum, with the second a share of the value."""

    label: str
    names: str  # a pattern that the end of a measurement's name matches
    floor: tuple[float, float]  # the least that the spread between seeds is taken to be
    single: tuple[float, float]  # the tolerance of a measurement with one published value


KINDS = (  # the first that matches holds
    Kind("Probe on 212 clips", r"action_(probe|gain)|flow_gain_(low|high)", (0.02, 0), (0.15, 0)),
    Kind("Other probe, or mIoU", r"probe|gain|nce_gap|miou", (0.005, 0), (0.04, 0)),
    Kind("Accuracy", r"accuracy\w*|within_shift", (0.005, 0), (0.1, 0)),
    Kind("R² of one factor", r"r2_\d+", (0.15, 0), (0.9, 0)),
    Kind("Other R², or a critic's fit", r"r2|(slope|correlation)_\d+", (0.01, 0), (0.15, 0)),
    Kind("Rank correlation", r"correlation", (0.1, 0), (0.8, 0)),
    Kind(
        "Nats",
        r"(bound|oracle|information)[_\d]*|nats|training_score|ceiling|headroom|excess|oracle_gap",
        (0.01, 0.01),
        (0.1, 0.1),
    ),
    Kind("Any other", "", (1e-4, 0.05), (1e-3, 0.75)),
)
NOT_COMPARED = {
    r".*(time|seconds)": "a timing",
    r"middle_distance": "a choice among near ties",
    r"start\d+_.*": "a search for a fold, which finds another each time",
    r"(pair_by_pair|hessian)_(unevenness|slant_r2)": "of a map that has collapsed",
}


def is_compared(name: str) -> bool:
    return not any(re.fullmatch(pattern, name) for pattern in NOT_COMPARED)


def kind_of(name: str) -> Kind:
    return next(k for k in KINDS if re.search(rf"(^|_)({k.names})$", name) or not k.names)


def tolerance(
    name: str, published: Sequence[float], seeds: int, numbers: int, same_data: bool = True
) -> float:
    """How far the mean of so many new ``seeds`` may lie from the published mean.

    The more ``numbers`` are compared at once, the more chances there are of a false alarm, so
    each gets its share of FALSE_ALARMS (Bonferroni's correction).
    """
    kind, size = kind_of(name), abs(fmean(published))
    floor, single = (fixed + share * size for fixed, share in (kind.floor, kind.single))
    widening = 0 if same_data else OTHER_DATA * floor
    if len(published) == 1:
        return single + widening
    error = max(stdev(published), floor) * math.sqrt(1 / len(published) + 1 / seeds)
    return CAUTION * NormalDist().inv_cdf(1 - FALSE_ALARMS / numbers / 2) * error + widening
