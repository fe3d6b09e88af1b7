"""Assertions for the masters' checks, which tell a student what is probably wrong."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

__all__ = ["expect_close", "expect_refusal", "expect_solution"]

_noted: dict[str, list[str]] = {}  # for each call of expect_solution, what it was given


def expect_close(
    got: Any,
    wanted: Any,
    what: str,
    mistakes: Mapping[str, Any] | None = None,
    tolerance: float = 1e-4,
) -> None:
    """Require numbers of the wanted shape and values.

    Args:
        got: The student's result: a number, array or tensor, or words.
        wanted: The right one. It is never shown, so a hidden check gives nothing away.
        what: Names the case in the message.
        mistakes: For each hint, the result that points to it.
        tolerance: Both relative and absolute.
    """
    assert got is not None and got is not ..., f"{what}: there is no result yet"
    found, right = _as_array(got), _as_array(wanted)

    def equals(other: np.ndarray) -> bool:
        if found.shape != other.shape or "U" in (found.dtype.kind, other.dtype.kind):
            return found.tolist() == other.tolist()
        return np.allclose(found, other, tolerance, tolerance, True)

    if equals(right):
        return
    hints = [hint for hint, result in (mistakes or {}).items() if equals(_as_array(result))]
    if found.shape != right.shape:
        hints.append(f"the result has shape {found.shape}, and should have {right.shape}")
    if found.dtype.kind != "U" and not np.isfinite(found).all():
        hints.append("the result is not finite")
    raise AssertionError(f"{what}: {hints[0] if hints else 'the result is wrong'}")


def expect_solution(
    got: Any,
    what: str,
    mistakes: Mapping[str, Any] | None = None,
    tolerance: float = 1e-4,
    *,
    _label: str = "",
) -> None:
    """Require what the master's solution gives here. It is for masters alone.

    ``replicate assign`` and ``grade`` run the solution, and replace the call by an
    ``expect_close`` with its values. They take the ``mistakes`` from that run too, so those may
    use the solution, as in ``{"the half is missing": 2 * got}``. Call it outside any loop.
    """
    assert got is not None and got is not ..., f"{what}: there is no result yet"
    wrong = {hint: _as_array(result).tolist() for hint, result in (mistakes or {}).items()}
    _noted.setdefault(_label, []).append(
        json.dumps([_as_array(got).tolist(), what, wrong, tolerance])
    )


def expect_refusal(call: Callable[[], Any], what: str) -> None:
    """Require that ``call()`` raises ``ValueError``."""
    try:
        call()
    except ValueError:
        return
    raise AssertionError(f"{what} should raise ValueError")


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        values = values.detach().double().numpy()
    elif isinstance(values, list | tuple):
        values = [_as_array(value) for value in values]
    is_words = np.asarray(values).dtype.kind == "U"
    return np.asarray(values, str if is_words else float)
