"""What a chapter's stages share during one run: settings, data, device and finished work."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

import joblib
import torch

from replicate.datasets import Dataset
from replicate.fingerprint import fingerprint
from replicate.folders import cache_folder, replacing

HeldOut = Literal["test", "validation"]
Measurements = dict[str, float]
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
        code = fingerprint(stage, *filter(callable, arguments))
        key = joblib.hash((code, arguments, str(torch.__version__)), coerce_mmap=True)
        if key not in self.finished:
            path = cache_folder() / "stages" / f"{stage.__name__}-{key}.joblib"
            if self.resume and path.exists():
                try:
                    result, seconds = joblib.load(path)
                except Exception as error:  # unpickling a damaged file can raise anything
                    raise ValueError(f"the cache file {path} is damaged: delete it") from error
                self.resumed_seconds += seconds
            else:
                start = time.perf_counter()
                result = stage(*arguments)
                with replacing(path) as draft:
                    joblib.dump((result, time.perf_counter() - start), draft)
            self.finished[key] = result
        return self.finished[key]
