"""The trained networks that come with the book, as model files."""

from typing import Any

import torch
from torch import nn

from replicate.estimators import CMC, DrLIM, save_model
from replicate.estimators.cmc import fitted_cmc
from replicate.estimators.drlim import fitted_drlim
from replicate.estimators.preparation import Preparation
from replicate.estimators.view_layout import ViewLayout
from replicate.methods.cmc import Branches
from replicate.runs.chapters import experiment
from replicate.runs.editions import Edition
from replicate.runs.lifecycle import open_run
from replicate.runs.parts import split_name
from replicate.runs.run import Run


def export_models(name: str, profile: str, device: str, edition: Edition) -> None:
    """Save the first seed's networks, which the run that has just ended left in the cache.

    Only one part of a chapter saves any: its ``SHIPPED_PART``, or else the main one.
    """
    chapter, part = split_name(name)
    module = experiment(chapter)
    if part != getattr(module, "SHIPPED_PART", None):
        return
    if hasattr(module, "trained_maps"):
        run = open_run(name, profile, device, resume=True)
        for arm, network in module.trained_maps(run).items():
            save_model(as_drlim(network, module.IMAGE_SHAPE), edition.model(chapter, arm))
    if hasattr(module, "trained_cmc"):
        run = open_run(name, profile, device, resume=True)
        network, losses = module.trained_cmc(run)
        save_model(as_cmc(run, network, losses), edition.model(chapter, "cmc"))


def as_drlim(network: nn.Module, shape: tuple[int, int]) -> DrLIM:
    """Return a chapter's map as a fitted DrLIM.

    It takes images as the chapter prepares them, and scales nothing.
    """
    n_components = network(torch.zeros(1, 1, *shape)).shape[1]
    unscaled = Preparation(shape=shape, size=shape, centre=[0], weight=[1], largest=1)
    return fitted_drlim(
        DrLIM(n_components, network=network),
        network=network,
        preparation=unscaled,
        width=n_components,
        losses=[],
        report=None,
        forms=None,
    )


def as_cmc(run: Run[Any], network: Branches, losses: list[float]) -> CMC:
    """Return a chapter's encoders and heads as a fitted CMC.

    It takes photographs as the data set holds them, and reads them as the chapter's probe does.
    """
    settings = run.settings
    rgb = Preparation(
        shape=run.data[settings.dataset]["images"].shape[1:],
        size=(settings.stored_size, settings.stored_size),
        centre=[0] * 3,
        weight=[1 / 255] * 3,
        largest=255,
    )
    layout = ViewLayout(
        preparations=[rgb], lab=True, side=settings.size, read_side=settings.stored_size
    )
    return fitted_cmc(
        CMC(temperature=settings.temperature),
        branches=Branches(network.encoders, network.heads),
        layout=layout,
        feature_widths=[encoder.width for encoder in network.encoders],
        temperatures=[settings.temperature],
        losses=losses,
        report=None,
        forms=["pictures"],
    )
