"""The trained maps that come with the book, as model files."""

from typing import Any

import torch

from replicate.estimators import DrLIM, save_model
from replicate.estimators.preparation import Preparation
from replicate.runs.chapters import experiment
from replicate.runs.conduct import open_run
from replicate.runs.sources import Edition


def export_maps(chapter: str, profile: str, device: str, edition: Edition) -> None:
    """Save the first seed's networks, which the run that has just ended left in the cache."""
    module = experiment(chapter)
    if hasattr(module, "trained_maps"):
        for name, network in module.trained_maps(open_run(chapter, profile, device, True)).items():
            save_model(_as_estimator(network, module.IMAGE_SHAPE), edition.model(chapter, name))


def _as_estimator(network: Any, shape: tuple[int, int]) -> DrLIM:
    """It takes images as the chapter prepares them, and scales nothing."""
    model = DrLIM(network(torch.zeros(1, 1, *shape)).shape[1], network=network)
    model.preparation_ = Preparation(shape=shape, size=shape, centre=[0], weight=[1], largest=1)
    model.network_, model.loss_curve_, model.inputs_ = network, [], None
    model._n_features_out = model.n_components
    return model
