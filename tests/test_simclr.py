"""SimCLR's loss and views, and the fairness of chapter 11's race."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from pytorch_metric_learning.losses import NTXentLoss, SelfSupervisedLoss
from test_cmc_sweeps import DEVICES, noise_photographs

from replicate.experiments import simclr, sweeps
from replicate.experiments.two_views import Contrastive
from replicate.losses.simclr import nt_xent
from replicate.views.distortion import distorted_colours, turned_hue


def test_value_and_gradient_equal_pytorch_metric_learnings():
    z = torch.randn(2, 7, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    z.requires_grad_()
    ours, theirs = nt_xent(*z, 0.2), SelfSupervisedLoss(NTXentLoss(0.2), symmetric=True)(*z)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss, z) for loss in (ours, theirs)))


def test_an_anchor_has_every_other_row_as_a_candidate_and_never_itself():
    assert nt_xent(torch.ones(4, 3), torch.ones(4, 3), 0.1).item() == pytest.approx(math.log(7))


@pytest.mark.parametrize("shapes", [((1, 3), (1, 3)), ((4, 3), (5, 3)), ((4, 3), (4, 2))])
def test_wrong_shapes_are_refused(shapes):
    with pytest.raises(ValueError, match="equal shapes"):
        nt_xent(*map(torch.ones, shapes), 0.1)


def test_a_third_of_a_turn_takes_red_to_green_and_green_to_blue():
    primaries = torch.eye(3)[:, :, None, None]
    torch.testing.assert_close(turned_hue(primaries, torch.tensor(1 / 3)), primaries.roll(1, 1))


def test_distortion_keeps_the_range_and_has_simclrs_chances():
    generator = torch.Generator().manual_seed(0)
    rgb = torch.rand(4000, 3, 2, 2, generator=generator)
    changed = distorted_colours(rgb, 1.0, generator)
    assert 0 <= changed.min() <= changed.max() <= 1
    grey = (changed == changed[:, :1]).flatten(1).all(dim=1)
    untouched = (changed - rgb).abs().flatten(1).amax(dim=1) < 1e-5
    assert grey.float().mean().item() == pytest.approx(0.2, abs=0.02)
    assert untouched.float().mean().item() == pytest.approx(0.2 * 0.8, abs=0.02)


@pytest.mark.parametrize("profile", ["cpu", "gpu"])
def test_both_methods_have_equal_parameters_batches_and_steps(profile):
    s = simclr.SETTINGS[profile]
    ours, theirs = sweeps.recipe_for(s), simclr.simclr_recipe(s)
    assert (ours.batch, ours.schedule.steps) == (theirs.batch, theirs.schedule.steps)
    models = Contrastive(ours, 0), simclr.SimCLR(theirs, s.distortion)
    first, second = (sum(weights.numel() for weights in m.parameters()) for m in models)
    assert first == pytest.approx(second, rel=0.01)


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_the_gpu_profile_takes_a_few_steps(device):
    s = replace(simclr.SETTINGS["gpu"], steps=2, batch=4)
    split, recipe = noise_photographs(s.stored_size), simclr.simclr_recipe(s)
    assert np.isfinite(simclr.train_and_probe(split, "simclr", recipe, s.distortion, 0, device))
