"""An optimiser is made from the weights and their decay. The loop sets its rate and momentum."""

import torch
from torch import Tensor, optim


def adam(weights: list[Tensor], weight_decay: float) -> optim.Optimizer:
    return optim.Adam(weights, weight_decay=weight_decay, fused=_fused(weights))


def sgd(weights: list[Tensor], weight_decay: float) -> optim.Optimizer:
    return optim.SGD(weights, momentum=0.9, weight_decay=weight_decay)


def _fused(weights: list[Tensor]) -> bool | None:
    """Ask for one kernel for the whole update on CUDA. Elsewhere, None lets PyTorch choose."""
    return True if weights[0].is_cuda else None


def orthogonalised(matrix: Tensor) -> Tensor:
    """Move all of a matrix's singular values towards 1, by three Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T  # cheaper
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


class Muon(optim.AdamW):
    """Orthogonalised steps for the filters of convolutions (Jordan et al. 2024), AdamW elsewhere.

    A gradient points mostly along a few directions, and orthogonalising it lets the others learn
    as fast. Filters turn but keep their length, so batch normalisation should follow them, and
    only the other weights decay. PyTorch's own Muon takes only matrices, and computes in bfloat16.
    """

    FILTER_RATE = 20  # times the rate of the other weights
    MOMENTUM = 0.8

    def __init__(self, weights: list[Tensor], weight_decay: float = 0.0) -> None:
        can_fuse = weights[0].device.type in ("cpu", "cuda")  # one kernel for the whole update
        super().__init__(weights, weight_decay=weight_decay, fused=can_fuse or None)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.ndim == 4 and weights.grad is not None:
                    self._turn(weights, weights.grad, self.FILTER_RATE * group["lr"])
                    weights.grad = None  # so that AdamW passes over them
        super().step()

    def _turn(self, filters: Tensor, gradient: Tensor, rate: float) -> None:
        state = self.state[filters]
        if not state:  # AdamW restores no state that lacks a step
            state.update(step=torch.zeros(()), velocity=torch.zeros_like(filters))
        velocity = state["velocity"].mul_(self.MOMENTUM).add_(gradient)
        ahead = gradient.add(velocity, alpha=self.MOMENTUM)  # Nesterov's momentum
        direction = orthogonalised(ahead.flatten(1)).reshape_as(filters)
        length = filters.norm()
        filters -= rate * length / len(filters) ** 0.5 * direction
        filters *= length / filters.norm().clamp(min=1e-12)
