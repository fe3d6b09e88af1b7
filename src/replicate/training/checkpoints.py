"""Letting a training go on from where it was stopped, to the same weights."""

import time
from collections.abc import Callable, Collection, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from replicate.training.checkpoint_file import read_checkpoint, write_checkpoint
from replicate.training.distributed import from_first


@dataclass
class Snapshots:
    """An ``after_step`` that copies the model at chosen steps. A checkpoint holds the copies."""

    steps: Collection[int] = ()
    models: dict[int, nn.Module] = field(default_factory=dict)

    def __call__(self, step: int, model: nn.Module) -> None:
        if step in self.steps:
            self.models[step] = deepcopy(model).cpu().eval()


class Training(NamedTuple):
    """Everything that a step changes."""

    model: nn.Module  # its buffers hold the memory banks and NCE's normaliser
    optimiser: torch.optim.Optimizer
    rate: torch.optim.lr_scheduler.LRScheduler
    generator: Generator
    losses: Tensor
    after_step: Callable[[int, nn.Module], None] | None


@dataclass
class Checkpoints:
    """Saves the trainings of one stage, so often. The folder's name says what they compute."""

    folder: Path | None = None  # None: nothing is saved
    resume: bool = False
    seconds: float = 60.0
    losses: list[Tensor] = field(default_factory=list)  # of each training begun so far

    def remaining(self, steps: Iterator[int], training: Training, /, **made: Any) -> Iterator[int]:
        """The steps still to take, once ``training`` is restored. It is saved between steps.

        A training whose ``after_step`` has unknown effects starts again instead.
        """
        self.losses.append(training.losses)
        path, state, watcher = None, None, training.after_step or Snapshots()
        snapshots = watcher.models if isinstance(watcher, Snapshots) else {}
        if self.folder and isinstance(watcher, Snapshots):
            made |= {"device": training.losses.device.type, "stage": self.folder.name}
            made["optimiser"] = type(training.optimiser).__name__
            path = self.folder / f"{len(self.losses)}.pt"
            state = read_checkpoint(path, made) if self.resume and path.exists() else None
        if isinstance(training.model, DistributedDataParallel):  # only the first has the file
            state = from_first(state)
        taken = _restore(state, training, snapshots) if state else 0
        last_saved, is_long = time.monotonic(), taken > 0
        for step in steps:
            if step < taken:
                continue
            yield step
            finished = is_long and step + 1 == len(training.losses)  # its stage may go on for long
            if path and (finished or time.monotonic() - last_saved >= self.seconds):
                write_checkpoint(path, made, _capture(step + 1, training, snapshots))
                last_saved, is_long = time.monotonic(), True


def _capture(taken: int, training: Training, snapshots: dict[int, nn.Module]) -> dict[str, Any]:
    module = torch.get_device_module(device := training.losses.device)
    return {
        "taken": taken,
        "model": training.model.state_dict(),
        "optimiser": training.optimiser.state_dict(),
        "rate": training.rate.state_dict(),
        "losses": training.losses,
        "generator": training.generator.get_state(),
        "random": torch.get_rng_state(),  # dropout draws from this one, or the device's
        "device_random": None if device.type == "cpu" else module.get_rng_state(device),
        "snapshots": {step: (m.state_dict(), m.training) for step, m in snapshots.items()},
    }


def _restore(state: dict[str, Any], training: Training, snapshots: dict[int, nn.Module]) -> int:
    device = training.losses.device
    for step, (weights, mode) in state["snapshots"].items():
        snapshots[step] = deepcopy(training.model).cpu().train(mode)
        snapshots[step].load_state_dict(weights)
    training.model.load_state_dict(state["model"])
    training.optimiser.load_state_dict(state["optimiser"])
    training.rate.load_state_dict(state["rate"])
    training.losses.copy_(state["losses"])
    training.generator.set_state(state["generator"])
    torch.set_rng_state(state["random"])
    if device.type != "cpu":
        torch.get_device_module(device).set_rng_state(state["device_random"], device)
    return state["taken"]
