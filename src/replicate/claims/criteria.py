"""The kinds of criterion, and how each turns measurements into a verdict."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from replicate.errors import InputError
from replicate.records import part_name

Measured = Mapping[str, Sequence[float]]
REPLICATED = "replicated"
NOT_REPLICATED = "not replicated"
INCONCLUSIVE = "inconclusive"
KINDS = {
    "paper": "Claims of the papers",
    "check": "Mathematics, checked numerically",
    "extension": "The book's own questions",
}
# The smallest effects that would matter in the book's own comparisons
ACCURACY_EFFECT = 0.005  # half a point of accuracy or mIoU
SCORE_EFFECT = 0.02  # of any other score
RELATIONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge, ">": operator.gt}


class Threshold:
    """A test that measurements keep to limits, made of parts such as ``("accuracy", ">=", 0.9)``.

    A seed passes when all parts hold, or with ``either``, when one does. Four seeds in five must
    pass, or fail, for a verdict.
    """

    def __init__(self, *parts: tuple[str, str, float], either: bool = False) -> None:
        if not parts or not all(relation in RELATIONS for _, relation, _ in parts):
            raise InputError(f"a threshold needs parts whose relation is one of {list(RELATIONS)}")
        self.parts = parts
        self.combine = any if either else all
        self.names = list(dict.fromkeys(name for name, _, _ in parts))

    def passes(self, measured: Measured) -> list[bool]:
        """Return whether each seed passes."""
        if len({len(measured[name]) for name, _, _ in self.parts}) > 1:
            raise InputError(
                f"a threshold on {', '.join(self.names)} mixes values of every seed with values "
                "of one: take them all in measure, or all in measure_once"
            )
        checks = [
            [RELATIONS[relation](value, limit) for value in measured[name]]
            for name, relation, limit in self.parts
        ]
        return [self.combine(of_seed) for of_seed in zip(*checks, strict=True)]

    def verdict(self, measured: Measured) -> str:
        """Return "replicated", "not replicated" or "inconclusive"."""
        passes = self.passes(measured)
        needed = math.ceil(len(passes) * 4 / 5)
        if passes.count(True) >= needed:
            return REPLICATED
        if passes.count(False) >= needed:
            return NOT_REPLICATED
        return INCONCLUSIVE

    def evidence(self, measured: Measured) -> str:
        """Return, in words, how many seeds pass."""
        passes = self.passes(measured)
        return f"the criterion holds in {sum(passes)} of {len(passes)} seeds"


class GuardedThreshold(Threshold):
    """A threshold that is inconclusive unless its ``guard`` holds.

    A guard is a part, which must hold in every seed, or a comparison, which must be replicated.
    """

    def __init__(
        self, *parts: tuple[str, str, float], guard: "tuple[str, str, float] | Comparison"
    ) -> None:
        super().__init__(*parts)
        self.guard = Threshold(guard) if isinstance(guard, tuple) else guard
        self.names += self.guard.names

    def guard_holds(self, measured: Measured) -> bool:
        if isinstance(self.guard, Threshold):
            return all(self.guard.passes(measured))
        return self.guard.verdict(measured) == REPLICATED

    def verdict(self, measured: Measured) -> str:
        return super().verdict(measured) if self.guard_holds(measured) else INCONCLUSIVE

    def evidence(self, measured: Measured) -> str:
        return f"{super().evidence(measured)}; for the condition, {self.guard.evidence(measured)}"


class Comparison:
    """A test that some measurements exceed others, made of pairs ``(higher, lower)`` of names.

    Each pair's difference, seed by seed, must have a 95% t interval above zero. An interval that
    lies below zero refutes the claim. So does one that includes zero and stays under
    ``smallest_effect``, the least difference that would matter.
    """

    def __init__(self, *pairs: tuple[str, str], smallest_effect: float = 0.0) -> None:
        if not pairs or any(len(pair) != 2 for pair in pairs):
            raise InputError(
                f"a comparison needs pairs of names, and got {list(pairs)}: "
                'write Comparison(("higher", "lower"))'
            )
        if not smallest_effect >= 0:
            raise InputError(f"smallest_effect must be a number from 0, got {smallest_effect}")
        self.pairs = pairs
        self.smallest_effect = smallest_effect
        self.names = list(dict.fromkeys(name for pair in pairs for name in pair))

    def limits(self) -> list[tuple[float, float]]:
        """Return the two limits that each pair's interval is held against."""
        return [(0, math.inf)] * len(self.pairs)

    def intervals(self, measured: Measured) -> list[tuple[float, float]]:
        """Return the 95% interval of each pair's difference."""
        return [
            t_interval(np.subtract(measured[higher], measured[lower]))
            for higher, lower in self.pairs
        ]

    def verdict(self, measured: Measured) -> str:
        """Return "replicated", "not replicated" or "inconclusive"."""
        intervals = self.intervals(measured)
        if all(low > 0 for low, _ in intervals):
            return REPLICATED
        if any(low <= 0 and high < self.smallest_effect for low, high in intervals):
            return NOT_REPLICATED
        return INCONCLUSIVE

    def evidence(self, measured: Measured) -> str:
        """Return each mean difference and its interval, in words."""
        effects = []
        for (higher, lower), (low, high) in zip(self.pairs, self.intervals(measured), strict=True):
            effect = np.mean(measured[higher]) - np.mean(measured[lower])
            effects.append(f"{effect:+.3g} (95% interval {low:+.3g} to {high:+.3g})")
        text = f"the difference is {' and '.join(effects)}"
        if self.smallest_effect:
            text += f", and {self.smallest_effect:g} would matter"
        return text


class Margins(Comparison):
    """A test that differences lie between limits, made of ``(first, second, least, most)``.

    Each pair's 95% t interval must lie between its limits. One that lies wholly beyond them
    refutes the claim. Limits around zero test that two measurements tie.
    """

    def __init__(self, *parts: tuple[str, str, float, float]) -> None:
        super().__init__(*((first, second) for first, second, _, _ in parts))
        self.margins = [(least, most) for _, _, least, most in parts]

    def limits(self) -> list[tuple[float, float]]:
        return self.margins

    def verdict(self, measured: Measured) -> str:
        checks = list(zip(self.intervals(measured), self.margins, strict=True))
        if all(least < low and high < most for (low, high), (least, most) in checks):
            return REPLICATED
        if any(high <= least or most <= low for (low, high), (least, most) in checks):
            return NOT_REPLICATED
        return INCONCLUSIVE


class NoWorse(Comparison):
    """A test that the interval of ``rival`` less ``method`` stays under a ``margin``.

    An interval that lies wholly above it refutes the claim. A pass counts only if ``poor``, an
    arm that should be worse, fails the same test. Otherwise the test may be blind.
    """

    def __init__(self, method: str, rival: str, margin: float, poor: str) -> None:
        super().__init__((rival, method), (rival, poor))
        self.margin = margin

    def verdict(self, measured: Measured) -> str:
        (low, high), (_, poor_high) = self.intervals(measured)
        if low >= self.margin:
            return NOT_REPLICATED
        if high < self.margin <= poor_high:
            return REPLICATED
        return INCONCLUSIVE

    def limits(self) -> list[tuple[float, float]]:
        return [(-math.inf, self.margin)] * 2

    def evidence(self, measured: Measured) -> str:
        """Return how far the method and the poor arm fall short of the rival, in words."""
        of_method, of_poor = (Comparison(pair).evidence(measured) for pair in self.pairs)
        return f"{of_method}, and the limit is {self.margin:g}; for the poor arm, {of_poor}"


class ComparisonAndThreshold:
    """A test that is replicated if both of its tests are, and refuted if either is."""

    def __init__(self, comparison: Comparison, threshold: Threshold) -> None:
        self.comparison = comparison
        self.threshold = threshold
        self.names = [*comparison.names, *threshold.names]

    def verdict(self, measured: Measured) -> str:
        verdicts = {self.comparison.verdict(measured), self.threshold.verdict(measured)}
        if verdicts == {REPLICATED}:
            return REPLICATED
        return NOT_REPLICATED if NOT_REPLICATED in verdicts else INCONCLUSIVE

    def evidence(self, measured: Measured) -> str:
        passes = self.threshold.passes(measured)
        limit = f"the limit holds in {sum(passes)} of {len(passes)} seeds"
        return f"{self.comparison.evidence(measured)}; {limit}"


def t_interval(values: np.ndarray) -> tuple[float, float]:
    """Return the 95% interval of the mean. It is endless for one value, which shows no spread."""
    if len(values) < 2:
        return -math.inf, math.inf
    half_width = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return float(values.mean() - half_width), float(values.mean() + half_width)


@dataclass(frozen=True)
class Claim:
    """A statement, and the test that its chapter's measurements must pass.

    Attributes:
        id: A short name, such as "drlim.collapse".
        chapter: The name of the chapter that measures it.
        statement: What is claimed.
        criterion: The test in words, for the reader.
        test: None if the book cannot run it, and then ``criterion`` says why.
        seeds: The fewest seeds that may decide it.
        kind: "paper" for a paper's claim, "check" for mathematics, or "extension" for a question
            of the book's own.
        controls: For each control's label, the name of its measurement.
        part: The part of the chapter's evidence that measures it, or None for the main part.
        paper_result: The figure or table that it tests, such as "Figure 8".
        confirmatory: Whether its criterion was fixed before anyone scored these seeds.
    """

    id: str
    chapter: str
    statement: str
    criterion: str
    test: Threshold | Comparison | ComparisonAndThreshold | None
    seeds: int = 5
    kind: str = "extension"
    controls: Mapping[str, str] = field(default_factory=dict)
    part: str | None = None
    paper_result: str | None = None
    confirmatory: bool = False

    @property
    def record_name(self) -> str:
        """The name of the record that judges it."""
        return part_name(self.chapter, self.part)

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"the claim {self.id!r} needs a kind: one of {', '.join(KINDS)}")
