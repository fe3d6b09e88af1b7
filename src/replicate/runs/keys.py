"""Naming a call of a stage by what its arguments mean."""

import hashlib
import io
import pickle
import sys
import weakref
from collections.abc import Callable
from inspect import isclass, isfunction
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse

WATCHED = {"replicate", "experiments", *sys.stdlib_module_names}
HUGE = 2**27  # bytes
_huge_digests: dict[int, str] = {}


def stage_key(stage: Callable[..., Any], arguments: tuple[Any, ...]) -> str | None:
    """None if the call holds code whose edits we could not notice, as a notebook's."""
    file = io.BytesIO()
    writer = _Meaning(file)
    writer.fast = True  # so that it does not matter whether equal parts are one object
    try:
        writer.dump((stage, arguments, str(torch.__version__)))
    except (pickle.PicklingError, TypeError, ValueError, RecursionError):
        return None
    return f"{stage_name(stage)}-{hashlib.sha256(file.getvalue()).hexdigest()[:32]}"


def stage_name(stage: Callable[..., Any]) -> str:
    return getattr(stage, "__name__", "stage")


class _Meaning(pickle.Pickler):
    """A plain pickle holds more: a tensor's address, an array's layout, a matrix's flags."""

    def persistent_id(self, part: Any) -> str | None:
        if (isfunction(part) or isclass(part)) and not _is_watched(part):
            raise pickle.PicklingError
        if sparse.issparse(part):
            matrix = sparse.csr_array(part)
            arrays = (matrix.indptr, matrix.indices, matrix.data)
            return f"{matrix.shape} {[self.persistent_id(array) for array in arrays]}"
        if isinstance(part, torch.Tensor):
            return f"tensor {self.persistent_id(part.numpy(force=True))}"
        if isinstance(part, np.ndarray) and not part.dtype.hasobject:
            return f"{part.dtype} {part.shape} {_digest(part)}"
        return None


def _digest(array: np.ndarray) -> str:
    """A huge array is a data set, which nothing changes and many calls hold. It is read once."""
    if id(array) in _huge_digests:
        return _huge_digests[id(array)]
    digest = hashlib.sha256(np.ascontiguousarray(array).ravel().view(np.uint8).data).hexdigest()
    if array.nbytes > HUGE:
        _huge_digests[id(array)] = digest
        weakref.finalize(array, _huge_digests.pop, id(array))
    return digest


def _is_watched(definition: Any) -> bool:
    """Whether it stands in the source that ``source_digest`` reads, or in an installed package."""
    module = definition.__module__ or ""
    if module == "__main__" or "<" in definition.__qualname__:  # a lambda, or an inner function
        return False
    folders = Path(getattr(sys.modules.get(module), "__file__", None) or "").parts
    is_installed = "site-packages" in folders or "dist-packages" in folders
    return is_installed or module.split(".")[0] in WATCHED
