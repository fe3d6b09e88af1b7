"""Chapter 6's contrastive trainings, on all the processes that ``torchrun`` starts."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from replicate.datasets.photographs import split_images
from replicate.errors import InputError
from replicate.methods.cmc import Contrastive
from replicate.runs.chapters import experiment
from replicate.runs.keys import stage_key
from replicate.runs.run import Run
from replicate.setups.photographs import PhotographArm
from replicate.training import distributed
from replicate.training.checkpoints import Checkpoints
from replicate.training.loop import Fit, Trial


class SharedContrastive(Contrastive):
    """CMC, where each process encodes its share of a batch and all see every embedding.

    In training, batch normalisation takes its statistics from this process's share alone.
    """

    def forward(self, views: Sequence[Tensor]) -> list[Tensor]:
        if not self.training:
            return super().forward(views)
        shares = super().forward([distributed.own_share(view) for view in views])
        return [distributed.gathered(z) for z in shares]


def fit_together(images: np.ndarray, arm: PhotographArm, trial: Trial, processes: int) -> Fit:
    """Train the chapter's contrastive arm on all the processes. Every one must call this."""
    if arm.recipe.batch % processes:
        raise InputError(
            f"{processes} processes cannot share a batch of {arm.recipe.batch} evenly: "
            f"set batch to a multiple of {processes}"
        )

    def build() -> nn.Module:
        return distributed.InStep(arm.cmc(len(images), SharedContrastive).to(trial.device))

    fit = arm.fit(images, trial, build, snapshot_steps=experiment("stl10").snapshot_steps(arm))
    snapshots = {step: distributed.unwrapped(model) for step, model in fit.snapshots.items()}
    return Fit(distributed.unwrapped(fit.network), fit.losses, snapshots)


def train_together(run: Run) -> bool:
    """Train every seed, and return whether this is the first process.

    Only the first stores the trainings and goes on with the chapter.
    """
    if run.name != "stl10":
        raise InputError(f"only stl10 runs on several processes: run {run.name} by itself")
    settings = run.settings
    dataset = run.data[settings.dataset]
    split = split_images(dataset, settings.stored_size, settings.held_out, settings.unlabelled)
    arm = experiment("stl10").arms(settings)["contrastive"]
    with distributed.process_group(run.device) as is_first:
        for seed in range(settings.seeds):
            _train_seed(run, split.pretraining, arm, seed, is_first)
    return is_first


def _train_seed(
    run: Run, images: np.ndarray, arm: PhotographArm, seed: int, is_first: bool
) -> None:
    """Train one seed together, unless the first process has stored that training already."""
    trial = run.trial(seed)
    chapters_key = stage_key(experiment("stl10").fit_arm, (images, arm, "contrastive", None, trial))
    if chapters_key is None:
        raise InputError(
            "several processes can share only code from a package or from experiments/: "
            "move your encoder or optimiser there"
        )
    processes = distributed.process_count()
    arguments = (images, arm, trial, processes)
    is_stored = is_first and run.cache.recall(stage_key(fit_together, arguments))
    is_finished = distributed.from_first(is_stored)
    if is_first:  # the result stands in for the chapter's own training, in this run only
        run.cache.finished[chapters_key] = run.once(fit_together, *arguments)
    elif not is_finished:
        fit_together(images, arm, Trial(seed, run.device, Checkpoints()), processes)
