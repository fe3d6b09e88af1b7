"""Chapter 6's contrastive trainings, on all the processes that ``torchrun`` starts."""

import numpy as np
import torch
from torch import Tensor, nn

from replicate.distributed import (
    InStep,
    from_first,
    gathered,
    own_share,
    process_count,
    process_group,
    unwrapped,
)
from replicate.experiments.batches import fit_on_batches
from replicate.experiments.run import Run
from replicate.experiments.siamese import Fit
from replicate.experiments.stl10 import recipe_for, split_images
from replicate.experiments.two_views import Contrastive, Recipe, converted, fit_views


class SharedContrastive(Contrastive):
    """In training, batch normalisation takes its statistics from this process's share alone."""

    def embeddings(self, views: list[Tensor]) -> list[Tensor]:
        if not self.training:
            return super().embeddings(views)
        return [gathered(z) for z in super().embeddings([own_share(view) for view in views])]


def fit_together(
    images: np.ndarray, recipe: Recipe, seed: int, device: torch.device, processes: int
) -> Fit:
    """What ``fit_views`` does for a contrastive recipe. Every process must call it."""
    if recipe.batch % processes:
        raise ValueError(f"{processes} processes cannot share a batch of {recipe.batch} evenly")

    def build() -> nn.Module:
        return InStep(SharedContrastive(recipe, len(images)).to(device))

    marks = {max(1, recipe.schedule.steps // part) for part in (32, 8, 4, 2)}
    how = (recipe.batch, recipe.schedule, seed, device, marks)
    fit = fit_on_batches(build, converted(images), *how)
    snapshots = {step: unwrapped(model) for step, model in fit.snapshots.items()}
    return Fit(unwrapped(fit.network), fit.losses, snapshots)


def train_together(run: Run) -> bool:
    """Train every seed. True in the first process, which alone stores them and goes on."""
    if run.chapter != "stl10":
        raise ValueError(f"only stl10 runs on several processes: run {run.chapter} by itself")
    s = run.settings
    images = split_images(run.data["stl10"], s.stored_size, s.held_out).pretraining
    recipe = recipe_for(s, "contrastive")
    with process_group(run.device) as first:
        for seed in range(s.seeds):
            arguments = (images, recipe, seed, run.device, process_count())
            finished = from_first(first and run.has(fit_together, *arguments))
            if first:
                fit = run.once(fit_together, *arguments)
                run.supply(fit, fit_views, images, None, recipe, seed, run.device)
            elif not finished:
                fit_together(*arguments)
    return first
