"""bfloat16 where it is fast. Elsewhere all stays in float32, so that machines compare."""

from collections.abc import Callable

import torch
from torch import Tensor


def has_fast_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


def in_mixed_precision(layers: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """Weights and outputs stay float32, and so do the losses."""
    if not has_fast_bfloat16(inputs.device):
        return layers(inputs)
    with torch.autocast(inputs.device.type, torch.bfloat16):
        return layers(inputs).float()
