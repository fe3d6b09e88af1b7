"""Training on clips of video, and naming their actions from frozen features of frames."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
import torch
from scipy import stats
from torch import Generator, Tensor

from replicate.datasets.ucf101 import Clips
from replicate.devices import Device
from replicate.methods.cmc import Branches
from replicate.probes import probe_predictions
from replicate.runs.validators import Data, checked_by, require_columns
from replicate.setups.arms import Arm
from replicate.training.batches import Batches, random_rows
from replicate.training.loop import Trial
from replicate.views.video import CHANNELS, ClipViews

FRAME_STEP = 4  # the probe reads every fourth frame


def _check_clip_dataset(name: str, settings: Any, data: Data) -> None:
    dataset = data[name]
    if "frames" in dataset.arrays:
        require_columns(dataset, "frames", "labels", "groups", "test")
    elif "images" in dataset.arrays and dataset["images"].shape[1:] == (28, 28):
        require_columns(dataset, "images", "labels", "test")
    else:
        raise ValueError(f"{name} needs frames (n, frames, h, w, 3), or MNIST's digits")


ClipDataset = Annotated[str, checked_by(_check_clip_dataset)]


@dataclass(frozen=True)
class ClipArm(Arm):
    """An arm whose samples are clips (n, frames, 3, h, h) of bytes. Its probe reads frames."""

    views: ClipViews  # with one view alone, the encoder stays untrained
    width: int

    def channels_and_widths(self) -> list[tuple[int, int]]:
        return [(CHANNELS[name], self.width) for name in self.views.names]

    def batches(self, samples: np.ndarray, device: Device) -> Batches:
        stored = self.views.stored(torch.as_tensor(samples).to(device))

        def draw(size: int, generator: Generator) -> tuple[list[Tensor], Tensor]:
            rows = random_rows(len(samples), size, generator)
            return self.views.drawn(stored, rows, generator), rows

        return draw

    def read(self, model: Branches, pictures: Tensor) -> Tensor:
        frame_branch = Branches(model.encoders[:1])
        (features,) = frame_branch.mirrored_features([4 * (pictures / 255) - 2])
        return features


def fit_clips(clips: Clips, arm: ClipArm, trial: Trial) -> Branches:
    """Return the trained encoders, or the untrained one if the arm has a single view."""
    if len(arm.views.names) == 1:
        return arm.untrained(clips.frames[:, 0], trial.seed, trial.device)
    return arm.fit(clips.frames, trial).network


@torch.no_grad()
def _mean_features(clips: Clips, read: Callable[[Tensor], Tensor]) -> np.ndarray:
    means = []
    for batch in torch.as_tensor(clips.frames[:, ::FRAME_STEP]).split(32):
        features = read(batch.flatten(0, 1))  # (clips * frames, features)
        means.append(features.unflatten(0, batch.shape[:2]).mean(dim=1))
    return torch.cat(means).numpy(force=True)


def action_hits(
    split: tuple[Clips, Clips], arm: Arm, model: Branches, device: Device
) -> np.ndarray:
    """Return, for each test clip, whether a probe on the mean features of its frames is right.

    The model must be on the device.
    """

    def read(frames: Tensor) -> Tensor:
        return arm.read(model, frames.to(device))

    train, test = split
    seen = _mean_features(train, read)
    unseen = _mean_features(test, read)
    return probe_predictions(seen, train.labels, unseen, device) == test.labels


def train_and_name_actions(split: tuple[Clips, Clips], arm: ClipArm, trial: Trial) -> np.ndarray:
    """Train the arm, and return whether its probe is right about each test clip."""
    model = fit_clips(split[0], arm, trial).to(trial.device)
    return action_hits(split, arm, model, trial.device)


def interval_over_groups(
    values: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> tuple[float, float]:
    """Return the 95% bootstrap interval of some clips' mean value, drawing whole groups."""

    def mean(sums: np.ndarray, sizes: np.ndarray, axis: int) -> np.ndarray:
        return sums.sum(axis) / sizes.sum(axis)

    films = pd.Series(values).groupby([labels, groups])
    sums_and_sizes = (films.sum().to_numpy(), films.size().to_numpy())
    result = stats.bootstrap(
        sums_and_sizes, mean, paired=True, method="percentile", rng=np.random.default_rng(0)
    )
    low, high = result.confidence_interval
    return float(low), float(high)
