"""Choosing where to compute."""

import torch

__all__ = ["choose_device"]


def choose_device(name: str = "auto") -> torch.device:
    """The device called "cpu", "cuda" or "mps"; for "auto", the fastest one present.

    Raises:
        ValueError: If the name is unknown or this machine has no such device.
    """
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        return torch.device(next(kind for kind in present if present[kind]))
    if name not in present:
        raise ValueError(f"unknown device {name!r}: choose from auto, cpu, cuda, mps")
    if not present[name]:
        raise ValueError(f"PyTorch finds no {name} device on this machine: choose cpu or auto")
    return torch.device(name)
