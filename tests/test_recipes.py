"""A setting is honoured or refused. It is never ignored."""

import numpy as np
import pytest
import torch
from torch import nn

from replicate.datasets import Dataset
from replicate.datasets.mnist import draw_digits
from replicate.datasets.norb import split_poses
from replicate.datasets.nyu import split_rooms
from replicate.datasets.photographs import split_images
from replicate.datasets.ucf101 import Filming, split_clips
from replicate.errors import InputError
from replicate.graphs import sequence_graph
from replicate.losses import info_nce
from replicate.losses.patches import patch_loss
from replicate.methods import cmc, drlim
from replicate.methods.classical import classical_map
from replicate.methods.rivals import Predictive
from replicate.models.encoders import pooled, view_encoder
from replicate.training import Schedule
from replicate.training.loop import Trial, fit_model
from replicate.views.video import ClipViews

ONE_STEP = Schedule(1, 0.1)


def identity():
    network = nn.Linear(1, 1, bias=False)
    nn.init.ones_(network.weight)
    return network


def first_loss(recipe, **options):
    """Return the first loss of a chain of 9 points, each 0.1 from the next."""
    points = 0.1 * torch.arange(9.0)[:, None]
    fit = drlim.fit_map(identity, points, sequence_graph(9), recipe, Trial(), **options)
    return fit.losses[0]


def unbiased(**settings):
    return drlim.Recipe(ONE_STEP, "edges", 8, reduction="unbiased", **settings)


def test_the_repulsion_weight_scales_the_push_of_the_unbiased_recipe():
    pull = 0.1**2 / 2
    push = first_loss(unbiased()) - pull
    assert push > 0.1
    assert first_loss(unbiased(repulsion_weight=0)) == pytest.approx(pull)
    assert first_loss(unbiased(repulsion_weight=10)) == pytest.approx(pull + 10 * push)


@pytest.mark.parametrize("reduction", ["balanced", "unbiased"])
def test_a_map_is_trained_on_the_callers_loss(reduction):
    def seven(points, pairs, recipe):
        return 7 + 0 * points.sum()

    recipe = drlim.Recipe(ONE_STEP, "edges", 8, reduction=reduction)
    assert first_loss(recipe, loss=seven) == 7


def test_spring_energy_refuses_the_unbiased_recipe_and_names_the_loss_that_takes_it():
    with pytest.raises(ValueError, match="use unbiased_energy"):
        first_loss(unbiased(), loss=drlim.spring_energy)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sampler": "edge"}, "unknown sampler 'edge'"),
        ({"sampler": "all", "reduction": "unbaised"}, "unknown reduction 'unbaised'"),
        ({"sampler": "all", "reduction": "unbiased"}, "needs the sampler 'edges', not 'all'"),
        ({"sampler": "pairs", "reduction": "unbiased"}, "needs the sampler 'edges', not 'pairs'"),
        ({"sampler": "edges", "reduction": "unbiased", "margin": 0}, "margin must be"),
        ({"sampler": "edges", "reduction": "unbiased", "repulsion_weight": -1}, "repulsion_weight"),
    ],
)
def test_drlims_recipe_refuses_what_it_cannot_honour(settings, cause):
    with pytest.raises(InputError, match=cause):
        drlim.Recipe(ONE_STEP, **settings)


def test_one_edge_has_no_other_pair_from_which_to_estimate_the_push():
    with pytest.raises(InputError, match="at least 2 edges"):
        drlim.Recipe(ONE_STEP, "edges", 1, reduction="unbiased")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"z_momentum": 0.99}, "z_momentum needs a memory bank"),
        ({"negatives": 5, "pair_loss": info_nce}, "pair_loss cannot be used with a memory bank"),
        ({"negatives": None, "pair_loss": info_nce}, "pair_loss cannot be used with a memory bank"),
        ({"negatives": None, "shared_negatives": True}, "shared_negatives needs a number"),
        ({"negatives": 0, "shared_negatives": True}, "shared_negatives needs a number"),
    ],
)
def test_cmcs_recipe_refuses_what_it_cannot_honour(settings, cause):
    with pytest.raises(InputError, match=cause):
        cmc.Recipe(ONE_STEP, 4, **settings)


def test_an_unknown_regression_is_refused():
    encoders = [pooled(view_encoder(channels, 2)) for channels in (1, 2)]
    with pytest.raises(InputError, match="unknown regression 'L1': choose from l1, l2"):
        Predictive(encoders, (1, 2), "L1")


def test_an_unknown_patch_loss_is_refused():
    view = (torch.ones(3, 4), torch.ones(3, 2, 4))
    with pytest.raises(InputError, match="unknown patch loss 'same'"):
        patch_loss("same", view, view, 0.1)


def test_an_unknown_view_of_a_clip_is_refused():
    with pytest.raises(InputError, match="unknown view 'flows'"):
        ClipViews(("frame", "flows"), 8, 0.5, 0.5)


@pytest.mark.parametrize(
    "split",
    [
        lambda data, held_out: draw_digits(data, 16, 16, held_out, 0),
        lambda data, held_out: split_poses(data, 0, 200, held_out, 0),
        lambda data, held_out: split_images(data, 8, held_out),
        lambda data, held_out: split_rooms(data, 24, held_out),
        lambda data, held_out: split_clips(data, 8, held_out),
    ],
    ids=["mnist", "norb", "stl10", "nyu", "ucf101"],
)
def test_an_unknown_held_out_set_is_refused(split):
    with pytest.raises(InputError, match="held_out must be 'test' or 'validation', got 'val'"):
        split(Dataset("empty", "stand-in", "", {}), "val")


@pytest.mark.parametrize(
    ("method", "settings", "cause"),
    [
        ("tsne", {}, "unknown method 'tsne'"),
        ("lle", {"neighbours": 30}, "lle cannot find 30 neighbours among 30 images"),
        ("hessian", {"neighbours": 5}, "hessian needs at least 6 neighbours"),
        ("pca", {"neighbours": 5}, "pca uses no neighbours"),
        ("isomap", {"neighbours": 5, "regularisation": 0.1}, "isomap uses no regularisation"),
    ],
)
def test_a_classical_map_refuses_what_it_cannot_honour(method, settings, cause):
    images = np.random.default_rng(0).random((30, 4, 4))
    with pytest.raises(InputError, match=cause):
        classical_map(method, images, images, **settings)


def test_settings_of_another_sampler_are_refused():
    with pytest.raises(InputError, match="the sampler 'all' takes no batch"):
        drlim.Recipe(ONE_STEP, "all", 8)
    with pytest.raises(InputError, match="edge_share needs the sampler 'pairs', not 'edges'"):
        drlim.Recipe(ONE_STEP, "edges", 8, edge_share=0.5)


@pytest.mark.parametrize("step", [0, 2])
def test_a_snapshot_of_a_step_that_is_never_taken_is_refused(step):
    with pytest.raises(ValueError, match=f"snapshot_steps must be from 1 to 1, got {step}"):
        fit_model(identity, lambda model, _: model.weight.sum(), ONE_STEP, Trial(), [1, step])


def test_real_clips_cannot_be_filmed():
    frames = np.zeros((2, 1, 4, 4, 3), np.uint8)
    columns = {"labels": np.arange(2), "groups": np.arange(2), "test": np.array([False, True])}
    clips = Dataset("ucf101", "official", "", {"frames": frames, **columns})
    with pytest.raises(InputError, match="ucf101 has clips already"):
        split_clips(clips, 4, "test", Filming())
