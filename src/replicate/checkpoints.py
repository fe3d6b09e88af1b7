"""Letting a training go on from where it was stopped, to the same weights.

Outside ``checkpoints_in``, ``resumable`` and ``kept`` hand back what they are given.
"""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from replicate.checkpoint_file import read_checkpoint, write_checkpoint
from replicate.distributed import from_first

__all__: list[str] = []

Snapshots = dict[int, nn.Module]


class Training(NamedTuple):
    """Everything that a step changes."""

    model: nn.Module  # its buffers hold the memory banks and NCE's normaliser
    optimiser: torch.optim.Optimizer
    rate: torch.optim.lr_scheduler.LRScheduler
    generator: Generator
    losses: Tensor


@dataclass
class _Stage:
    folder: Path
    resume: bool
    seconds: float
    trainings: int = 0  # begun so far
    snapshots: Snapshots | None = None  # of the next one


_stage: ContextVar[_Stage | None] = ContextVar("stage", default=None)


def checkpoint_seconds() -> float:
    text = os.environ.get("REPLICATE_CHECKPOINT_SECONDS") or "60"
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise ValueError(f"REPLICATE_CHECKPOINT_SECONDS must be a number from 0, got {text!r}")
    return seconds


@contextmanager
def checkpoints_in(folder: Path, resume: bool, seconds: float) -> Iterator[None]:
    """Save each training of this block that often. The folder's name says what they compute."""
    token = _stage.set(_Stage(folder, resume, seconds))
    try:
        yield
    finally:
        _stage.reset(token)


def kept(snapshots: Snapshots) -> Snapshots:
    """Declare that the next training's ``after_step`` changes these, and nothing else."""
    if stage := _stage.get():
        stage.snapshots = snapshots
    return snapshots


def resumable(
    steps: Iterator[int], training: Training, /, watched: bool, **settings: Any
) -> Iterator[int]:
    """The steps still to take, once ``training`` is restored. It is saved between steps.

    A training that is ``watched`` by an ``after_step`` with unknown effects starts again instead.
    """
    stage, shared = _stage.get(), isinstance(training.model, DistributedDataParallel)
    path, snapshots, state = None, None, None
    if stage:
        stage.trainings += 1
        snapshots, stage.snapshots = stage.snapshots, None
        settings |= {"device": training.losses.device.type, "stage": stage.folder.name}
        if snapshots is not None or not watched:
            path = stage.folder / f"{stage.trainings}.pt"
            state = read_checkpoint(path, settings) if stage.resume and path.exists() else None
    if shared:  # only the first process has the file
        state = from_first(state)
    taken = _restore(state, training, {} if snapshots is None else snapshots) if state else 0
    last_saved, is_long = time.monotonic(), taken > 0
    for step in steps:
        if step < taken:
            continue
        yield step
        finished = is_long and step + 1 == len(training.losses)  # its stage may go on for long
        if stage and path and (finished or time.monotonic() - last_saved >= stage.seconds):
            write_checkpoint(path, settings, _capture(step + 1, training, snapshots or {}))
            last_saved, is_long = time.monotonic(), True


def _capture(taken: int, training: Training, snapshots: Snapshots) -> dict[str, Any]:
    device = training.losses.device
    return {
        "taken": taken,
        "model": training.model.state_dict(),
        "optimiser": training.optimiser.state_dict(),
        "rate": training.rate.state_dict(),
        "losses": training.losses,
        "generator": training.generator.get_state(),
        "random": torch.get_rng_state(),  # dropout draws from this one, or the device's
        "device_random": None
        if device.type == "cpu"
        else torch.get_device_module(device).get_rng_state(device),
        "snapshots": {step: (m.state_dict(), m.training) for step, m in snapshots.items()},
    }


def _restore(state: dict[str, Any], training: Training, snapshots: Snapshots) -> int:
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
