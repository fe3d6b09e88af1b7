"""What runs differently on CUDA. Elsewhere these change nothing, and all stays in float32."""

import torch
from torch import Tensor, nn

__all__: list[str] = []


def has_fast_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


def has_fused_adam(device: torch.device) -> bool:
    return device.type == "cuda"


class MixedPrecision(nn.Sequential):
    """Layers that train in bfloat16. Weights and outputs stay float32, and so do the losses."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and has_fast_bfloat16(inputs.device)):
            return super().forward(inputs)
        with torch.autocast(inputs.device.type, torch.bfloat16):
            return super().forward(inputs).float()


def mixed_precision(layers: nn.Sequential) -> nn.Sequential:
    return MixedPrecision(*layers)


def fused(optimiser: torch.optim.Adam) -> torch.optim.Adam:
    """On CUDA, the same Adam with one kernel for the whole update."""
    parameters = [p for group in optimiser.param_groups for p in group["params"]]
    if not has_fused_adam(parameters[0].device):
        return optimiser
    optimiser.defaults["fused"] = True
    return torch.optim.Adam(parameters, **optimiser.defaults)
