"""Did the fit work? Its figures beside those of two rivals, and what to try if it did not."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel
from tabulate import tabulate

CLEAR = 3  # standard errors, by which a gain must exceed nothing

Scores = Mapping[str, np.ndarray]  # for "trained" and each rival, a value for each sample or edge


class Report(BaseModel):
    basis: str  # what it was measured on
    figures: dict[str, dict[str, float]]  # by measure, and then by "trained" or the rival's name
    notes: list[str]
    warnings: list[str]

    def __str__(self) -> str:
        rows = [{"": measure, **values} for measure, values in self.figures.items()]
        return "\n".join([self.basis, tabulate(rows, "keys", "plain", "z.3f"), *self.notes])


def means(scores: Scores) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in scores.items()}


def standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1) / math.sqrt(len(values))) if len(values) > 1 else 0.0


def unbeaten(*measures: Scores) -> list[str]:
    """The rivals over which the trained network has no clear gain, by any of the measures."""

    def is_beaten(rival: str, scores: Scores) -> bool:
        gains = scores["trained"] - scores[rival]
        return len(gains) > 1 and gains.mean() > CLEAR * standard_error(gains) + 1e-6

    rivals = [name for name in measures[0] if name != "trained"]
    return [rival for rival in rivals if not any(is_beaten(rival, scores) for scores in measures)]


def no_gain(rivals: Sequence[str], advice: str) -> list[str]:
    names = " or ".join(name.replace("untrained", "the untrained network") for name in rivals)
    return [f"there is no clear gain over {names}: {advice}"] * bool(rivals)


def stuck(losses: Sequence[float], knowing_nothing: float) -> list[str]:
    """``knowing_nothing`` is the loss of a network that ignores its input."""
    end = float(np.mean(losses[-math.ceil(len(losses) / 10) :])) if losses else 0
    fault = f"the loss is stuck at {end:.3g}, where guessing gives {knowing_nothing:.3g}"
    advice = "try more steps or another learning rate, and check that the pairs are right"
    return [f"{fault}: {advice}"] * (end > 0.98 * knowing_nothing)
