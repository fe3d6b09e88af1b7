"""An optimiser is made from the weights and their decay. The loop sets its rate and momentum."""

from torch import Tensor, optim


def adam(weights: list[Tensor], weight_decay: float) -> optim.Optimizer:
    """On CUDA, with one kernel for the whole update."""
    return optim.Adam(weights, weight_decay=weight_decay, fused=weights[0].is_cuda or None)


def sgd(weights: list[Tensor], weight_decay: float) -> optim.Optimizer:
    return optim.SGD(weights, momentum=0.9, weight_decay=weight_decay)
