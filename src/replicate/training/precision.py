"""bfloat16 where it is fast. Elsewhere all stays in float32, so that machines compare."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor


def has_fast_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


def mixed_precision(device: torch.device, wanted: bool = True) -> AbstractContextManager[Any]:
    """Return a context in which layers compute in bfloat16, if that is wanted and fast."""
    if wanted and has_fast_bfloat16(device):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()


def in_mixed_precision(layers: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """Apply the layers in bfloat16 where it is fast. Weights, outputs and losses stay float32."""
    if not has_fast_bfloat16(inputs.device):
        return layers(inputs)
    with mixed_precision(inputs.device):
        return layers(inputs).float()


def set_cuda_convolutions(precision: str) -> str:
    """Choose "ieee" or "tf32" for float32 convolutions, and return what it was."""
    cudnn: Any = torch.backends.cudnn
    before = cudnn.conv.fp32_precision
    cudnn.allow_tf32 = precision == "tf32"  # PyTorch refuses to read this unless all three agree
    cudnn.conv.fp32_precision = precision
    cudnn.rnn.fp32_precision = precision
    return before


@contextmanager
def true_float32() -> Iterator[None]:
    """Keep float32 convolutions exact. Left to itself, CUDA rounds their inputs to 10 bits."""
    before = set_cuda_convolutions("ieee")
    try:
        yield
    finally:
        set_cuda_convolutions(before)
