"""For torchrun: interrupt a shared training and resume it. Only the first process has the file."""

import sys
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import torch
from interrupted import CPU, everything

from replicate.checkpoints import checkpoints_in
from replicate.distributed import process_group
from replicate.experiments.together import SharedContrastive, fit_together
from replicate.experiments.two_views import Recipe
from replicate.training import Schedule

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 3, 16, 16), dtype=np.uint8)
RECIPE = Recipe("contrastive", Schedule(7, 0.01), 8, 16, 2, 0.2, negatives=5)
real_loss, calls = SharedContrastive.loss, []


def counted_loss(*arguments):
    calls.append(None)
    if len(calls) == 5:
        raise InterruptedError
    return real_loss(*arguments)


def attempt(saving):
    with checkpoints_in(Path(sys.argv[1]), True, 0) if saving else nullcontext():
        return everything(fit_together(IMAGES, RECIPE, 0, CPU, 2))


SharedContrastive.loss = counted_loss
with process_group(CPU) as first:
    with suppress(InterruptedError):
        attempt(first)
    resumed, steps = attempt(first), len(calls) - 5
    alone = attempt(False)
    assert resumed[0] == alone[0]
    if first:  # the others' batch statistics are never used
        torch.testing.assert_close(resumed, alone, rtol=0, atol=0)
    print(f"resumed for {steps} steps")
