"""Training an arm, and probing it at its last layer or at all of them."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from replicate.datasets.photographs import Split
from replicate.devices import Device
from replicate.methods.cmc import Branches
from replicate.models.encoders import GRID, layer_maps
from replicate.probes import linear_probe
from replicate.setups.photographs import PhotographArm, probe
from replicate.training.loop import Trial


class Outcome(NamedTuple):
    probes: list[float]  # by layer, or of the last layer alone
    network: Branches  # without any bank or queue
    losses: np.ndarray


def pooled_layers(encoder: nn.Sequential, view: Tensor) -> list[Tensor]:
    """Return each layer's maps, averaged over a grid that leaves about as many numbers of each."""
    by_layer = layer_maps(encoder, view)
    last_channels = by_layer[-1].shape[1]
    features = []
    for maps in by_layer:
        grid = round(GRID * (last_channels / maps.shape[1]) ** 0.5)
        features.append(adaptive_avg_pool2d(maps, grid).flatten(1))
    return features


@torch.no_grad()
def layer_features(
    arm: PhotographArm, model: Branches, images: np.ndarray, device: Device
) -> list[np.ndarray]:
    """Return the features of both views at each layer, as a mean with the mirror image's."""
    model = deepcopy(model).to(device).eval()

    def read(views: list[Tensor]) -> list[Tensor]:
        by_view = []
        for encoder, view in zip(model.encoders, views, strict=True):
            by_view.append(pooled_layers(encoder[0], view))
        return [torch.cat(of_layer, dim=1) for of_layer in zip(*by_view, strict=True)]

    by_batch = []
    for batch in torch.as_tensor(images).split(128):
        views = arm.views.convert(batch.to(device))
        plain = read(views)
        mirrored = read([view.flip(3) for view in views])
        by_batch.append([(one + other) / 2 for one, other in zip(plain, mirrored, strict=True)])
    return [torch.cat(of_layer).numpy(force=True) for of_layer in zip(*by_batch, strict=True)]


def layer_probes(arm: PhotographArm, model: Branches, split: Split, device: Device) -> list[float]:
    """Return the accuracy of a linear probe of each layer, from the first to the last."""
    of_train = layer_features(arm, model, split.train.images, device)
    of_test = layer_features(arm, model, split.test.images, device)
    return [
        linear_probe(train, split.train.labels, test, split.test.labels, device=device)
        for train, test in zip(of_train, of_test, strict=True)
    ]


def train_and_probe(
    split: Split, arm: PhotographArm, trained: bool, by_layer: bool, trial: Trial
) -> Outcome:
    """Train the arm or leave it untrained, and probe each of its layers or only the last."""
    if trained:
        model, losses, _ = arm.fit(split.pretraining, trial)
    else:
        model = arm.untrained(split.train.images, trial.seed, trial.device)
        losses = np.zeros(0)
    network = Branches(model.encoders, model.heads).eval()
    if by_layer:
        probes = layer_probes(arm, network, split, trial.device)
    else:
        probes = [probe(arm, network, split, trial.device)]
    return Outcome(probes, network, losses)
