"""What a chapter's code does: the losses and scores of the whole chapter in miniature."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from replicate import checkpoints, training
from replicate.experiments import experiment
from replicate.experiments.run import Run, _key
from replicate.records import Signature
from replicate.workers import use_one_thread

STEPS = 5  # of each training. After so few, processors still agree


def miniature(chapter: str, profile: str) -> Any:
    """The profile's settings, with the chapter's smallest sizes and whole schedules of STEPS."""
    module = experiment(chapter)
    settings = replace(module.SETTINGS[profile], **module.MINIATURE)
    lengths = {name: STEPS for name in asdict(settings) if name.endswith("steps")}
    return replace(settings, seeds=1, **lengths)


class _Rehearsal(Run):
    def once(self, stage: Any, *arguments: Any) -> Any:
        key = _key(stage, arguments)
        if key not in self.finished:
            with checkpoints.checkpoints_in(Path(key), False, float("inf")):
                self.finished[key] = stage(*arguments)
        return self.finished[key]

    def each(self, stage: Any, calls: Any) -> Any:
        return {name: self.once(stage, *arguments) for name, arguments in calls.items()}


def sign(chapter: str, profile: str) -> Signature:
    """Measure one seed on stand-ins, in float32 on one thread of the CPU."""
    module, losses = experiment(chapter), []
    use_one_thread(True)
    data = {d.name: d for d in module.load("quick")}
    for name, stride in getattr(module, "THINNING", {}).items():
        arrays = {column: values[::stride] for column, values in data[name].arrays.items()}
        data[name] = replace(data[name], arrays=arrays)
    run = _Rehearsal(chapter, "quick", miniature(chapter, profile), data, torch.device("cpu"))

    def noted(steps: Any, state: Any, /, **settings: Any) -> Any:
        yield from checkpoints.resumable(steps, state, **settings)
        losses.append(state.losses.tolist())

    training.resumable = noted
    measured = module.measure(run, 0)
    measured |= module.measure_once(run, 0) if hasattr(module, "measure_once") else {}
    scores = module.signed_scores(run, measured) if hasattr(module, "signed_scores") else measured
    return Signature(
        losses=[] if chapter == "your_data" else sorted({tuple(map(_short, x)) for x in losses}),
        scores={name: _short(value) for name, value in scores.items()},
    )


def _short(value: float) -> float:
    return float(f"{value:.6g}")
