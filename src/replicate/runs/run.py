"""What a chapter's stages share during one run: settings, data, device and finished work."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import torch

from replicate.datasets import Dataset
from replicate.progress import progress
from replicate.runs.cache import Cache
from replicate.runs.keys import stage_key, stage_name
from replicate.runs.workers import side_by_side, worker_count
from replicate.training.checkpoints import Checkpoints
from replicate.training.loop import Trial

Measurements = dict[str, float]
K = TypeVar("K")
S = TypeVar("S")
T = TypeVar("T")


@dataclass
class Run(Generic[S]):
    chapter: str
    profile: str
    settings: S
    data: dict[str, Dataset]
    device: torch.device
    cache: Cache
    code: str = ""  # the hash of the chapter's source when the run began
    started: float = field(default_factory=time.time)

    def trial(self, seed: int) -> Trial:
        """An argument for a stage that trains. The stage gets it with checkpoints of its own."""
        return Trial(seed, self.device)

    def once(self, stage: Callable[..., T], *arguments: Any) -> T:
        """``stage(*arguments)``, computed once in this run and stored for ``--resume``.

        A call that holds a notebook's function, or a lambda, is computed every time.
        """
        return self.each(stage, {0: arguments})[0]

    def each(self, stage: Callable[..., T], calls: Mapping[K, tuple[Any, ...]]) -> dict[K, T]:
        """``once`` for each named tuple of arguments. Those on the CPU share its cores."""
        keys = {name: stage_key(stage, arguments) for name, arguments in calls.items()}
        slots = {name: key or (name,) for name, key in keys.items()}  # equal calls share a slot
        pending = {
            slots[name]: (stage, calls[name], self.cache.checkpoints(key))
            for name, key in keys.items()
            if not self.cache.recall(key)
        }
        on_device = any(isinstance(a, Trial | torch.device) for c in calls.values() for a in c)
        shared = self.profile != "quick" and (self.device.type == "cpu" or not on_device)
        results = side_by_side(_compute, pending, worker_count(len(calls)) if shared else 1)
        ticks = progress(len(pending), stage_name(stage)) if len(pending) > 1 else pending
        start, fresh = time.perf_counter(), {}
        for _, (slot, result) in zip(ticks, results if pending else (), strict=True):
            fresh[slot], now = result, time.perf_counter()
            if isinstance(slot, str):
                self.cache.keep(slot, result, now - start)  # so the stored times add up to the wait
            start = now
        return {name: (self.cache.finished | fresh)[slot] for name, slot in slots.items()}


def _compute(stage: Callable[..., T], arguments: tuple[Any, ...], checkpoints: Checkpoints) -> T:
    saved = (replace(a, checkpoints=checkpoints) if isinstance(a, Trial) else a for a in arguments)
    return stage(*saved)
