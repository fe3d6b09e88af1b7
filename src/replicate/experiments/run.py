"""What a chapter's stages share during one run: settings, data, device and finished work."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from inspect import isfunction
from typing import Any, Generic, Literal, TypeVar

import joblib
import torch
from scipy import sparse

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
        code = fingerprint(stage, *filter(None, map(_code_of, arguments)))
        contents = tuple(map(_contents_of, arguments))
        key = joblib.hash((code, contents, str(torch.__version__)), coerce_mmap=True)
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


def _code_of(argument: Any) -> Callable[..., Any] | None:
    """The code that an argument brings along: itself, or its class if that has methods."""
    if isfunction(argument):
        return argument
    members = vars(type(argument)).items()
    has_methods = any(isfunction(member) and name[0] != "_" for name, member in members)
    return type(argument) if has_methods else None


def _contents_of(argument: Any) -> Any:
    """What an argument means. Its pickle can hold more: a tensor's address, a matrix's flags."""
    if sparse.issparse(argument):
        matrix = sparse.csr_array(argument)
        return matrix.shape, matrix.indptr, matrix.indices, matrix.data
    if not isinstance(argument, torch.nn.Module):
        return argument
    return repr(argument), [
        value.cpu().numpy().tobytes() for value in argument.state_dict().values()
    ]
