"""What a chapter's stages share during one run: settings, data, device and finished work."""

import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import isfunction
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import joblib
import numpy as np
import torch
from scipy import sparse

from replicate.acceleration import fused, mixed_precision
from replicate.checkpoints import checkpoint_seconds, checkpoints_in
from replicate.datasets import Dataset
from replicate.fingerprint import fingerprint
from replicate.folders import cache_folder, replacing
from replicate.progress import progress
from replicate.workers import side_by_side, worker_count

HeldOut = Literal["test", "validation"]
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
    resume: bool = False
    started: float = field(default_factory=time.time)
    resumed_seconds: float = 0.0  # what the stages that came from the cache once took
    finished: dict[str, Any] = field(default_factory=dict, repr=False)

    def once(self, stage: Callable[..., T], *arguments: Any) -> T:
        """``stage(*arguments)``, computed once in this run and stored for ``--resume``.

        The key holds the arguments, data included, and the code of every function involved.
        """
        key = _key(stage, arguments)
        if not self._recall(key):
            start = time.perf_counter()
            result = _checkpointed(*self._call(key, stage, arguments))
            self._keep(key, result, time.perf_counter() - start)
        return self.finished[key]

    def each(self, stage: Callable[..., T], calls: Mapping[K, tuple[Any, ...]]) -> dict[K, T]:
        """``once`` for each named tuple of arguments. The cpu profile shares them among cores."""
        keys = {name: _key(stage, arguments) for name, arguments in calls.items()}
        pending = {key: calls[name] for name, key in keys.items()}
        pending = {k: self._call(k, stage, a) for k, a in pending.items() if not self._recall(k)}
        if pending:
            shared = self.profile == "cpu" and self.device.type == "cpu"
            start = time.perf_counter()
            workers = worker_count(len(calls)) if shared else 1
            results = side_by_side(_checkpointed, pending, workers)
            for _ in progress(len(pending), stage.__name__):
                key, result = next(results)
                now = time.perf_counter()
                self._keep(key, result, now - start)  # so the stored times add up to the wait
                start = now
            next(results, None)  # lets the pool finish
        return {name: self.finished[key] for name, key in keys.items()}

    def has(self, stage: Callable[..., Any], *arguments: Any) -> bool:
        """Whether ``once`` would compute nothing."""
        return self._recall(_key(stage, arguments))

    def supply(self, result: T, stage: Callable[..., T], *arguments: Any) -> None:
        """Use ``result`` in place of this stage, in this run only."""
        self.finished[_key(stage, arguments)] = result

    def _call(self, key: str, stage: Callable[..., Any], arguments: tuple) -> tuple[Any, ...]:
        return (_checkpoint_folder(key), self.resume, checkpoint_seconds()), stage, arguments

    def _recall(self, key: str) -> bool:
        """Whether the stage is finished, in this run or, with ``resume``, in an earlier one."""
        path = _path(key)
        if key not in self.finished and self.resume and path.exists():
            try:
                self.finished[key], seconds = joblib.load(path)
            except Exception as error:  # unpickling a damaged file can raise anything
                raise ValueError(f"the cache file {path} is damaged: delete it") from error
            self.resumed_seconds += seconds
        return key in self.finished

    def _keep(self, key: str, result: Any, seconds: float) -> None:
        with replacing(_path(key)) as draft:
            joblib.dump((result, seconds), draft)
        shutil.rmtree(_checkpoint_folder(key), ignore_errors=True)
        self.finished[key] = result


def _checkpointed(how: tuple[Path, bool, float], stage: Callable[..., T], arguments: tuple) -> T:
    with checkpoints_in(*how):
        return stage(*arguments)


def _key(stage: Callable[..., Any], arguments: tuple[Any, ...]) -> str:
    code = fingerprint(stage, fused, mixed_precision, *filter(None, map(_code_of, arguments)))
    contents = tuple(map(_contents_of, arguments))
    digest = joblib.hash((code, contents, str(torch.__version__)), coerce_mmap=True)
    return f"{stage.__name__}-{digest}"


def _path(key: str) -> Path:
    return cache_folder() / "stages" / f"{key}.joblib"


def _checkpoint_folder(key: str) -> Path:
    return cache_folder() / "checkpoints" / key


def _code_of(argument: Any) -> Callable[..., Any] | None:
    """The code that an argument brings along: itself, or its class if that has methods."""
    if isfunction(argument):
        return argument
    members = vars(type(argument)).items()
    has_methods = any(isfunction(member) and name[0] != "_" for name, member in members)
    return type(argument) if has_methods else None


def _contents_of(argument: Any) -> Any:
    """What an argument means. Its pickle can hold more: a tensor's address, a matrix's flags."""
    if isinstance(argument, np.ndarray):  # a slice comes back from the cache as a plain array
        return np.asarray(argument, order="C")
    if sparse.issparse(argument):
        matrix = sparse.csr_array(argument)
        return matrix.shape, matrix.indptr, matrix.indices, matrix.data
    if not isinstance(argument, torch.nn.Module):
        return argument
    return repr(argument), [
        value.cpu().numpy().tobytes() for value in argument.state_dict().values()
    ]
