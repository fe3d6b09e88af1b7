"""The arms of the paper's experiments on rooms, clips and few labels differ as the text says."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from replicate.datasets import Dataset
from replicate.errors import InputError
from replicate.experiments import many_views, which_views
from replicate.experiments.many_views import flow, rooms, transfer
from replicate.losses.patches import global_local_loss
from replicate.runs.lifecycle import open_run
from replicate.setups import few_labels, photographs
from replicate.setups.rooms import room_arm
from replicate.training.loop import Trial

QUICK_ROOMS = many_views.SETTINGS["quick"]


def crops(*channels):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(3, count, 32, 32, generator=generator) for count in channels]


@pytest.mark.parametrize(("layers", "places"), [(1, 64), (2, 64 + 16), (3, 64 + 16 + 16)])
def test_the_local_features_come_from_the_first_layers(layers, places):
    model = room_arm(replace(QUICK_ROOMS, local_layers=layers)).new_model(0)
    assert [z.local.shape[1] for z in model(crops(1, 2, 1, 3))] == [places] * 4


def test_one_view_is_deep_infomax_with_a_single_encoder():
    arm = rooms.main_arms(QUICK_ROOMS)["one_view"]
    model = arm.new_model(0)
    (z,) = model(crops(1))
    expected = 2 * global_local_loss(z.whole, z.local, QUICK_ROOMS.one_view_temperature)
    torch.testing.assert_close(model.loss(crops(1), None, None), expected)


@pytest.mark.parametrize("partner", transfer.PARTNERS)
def test_contrast_and_prediction_start_from_the_untrained_encoder_and_move_it(partner):
    run = open_run("many_views.transfer", changes={"room_steps": 3})
    scenes = transfer.scenes(run)[:8]

    def filters(name, **changes):
        arm, regression = transfer.arms(replace(run.settings, **changes))[name]
        return transfer.lightness_encoder(scenes, arm, regression, Trial())[0].weight

    untrained = filters("untrained")
    for name in (f"contrast_{partner}", f"prediction_{partner}"):
        torch.testing.assert_close(filters(name, room_rate=1e-12, predictive_rate=1e-12), untrained)
        assert not torch.allclose(filters(name), untrained, atol=1e-3)


def test_a_predictor_gets_its_target_at_the_same_pixels():
    arm, _ = transfer.arms(transfer.PART.settings["quick"])["prediction_depth"]
    same_in_every_view = np.random.default_rng(0).random((4, 1, 48, 64)).repeat(8, axis=1)
    (seen, target), _ = arm.batches(same_in_every_view, "cpu")(4, torch.Generator())
    torch.testing.assert_close(seen, target)


def clips_in_25_groups(profile):
    groups = np.arange(1, 26).repeat(2)
    frames = np.zeros((50, 10, 8, 8, 3), np.uint8)
    columns = {"frames": frames, "labels": np.arange(50) % 2, "groups": groups, "test": groups < 8}
    return Dataset("clips", "stand-in", "", columns)


FOLDED = {"clip_dataset": f"{__name__}:clips_in_25_groups", "folds": 4, "clip_batch": 2}


def test_the_seeds_test_each_group_in_turn_and_never_train_on_it():
    run = open_run("many_views.flow", changes=FOLDED)
    tested = []
    for seed in range(100, 104):
        train, test = flow.clips(run, seed)
        assert set(train.groups) == set(range(1, 26)) - set(test.groups)
        tested.append(sorted(set(test.groups)))
    assert [(groups[0], groups[-1]) for groups in tested] == [(1, 7), (8, 14), (15, 21), (22, 25)]


def test_a_pilot_may_use_only_the_first_folds_training_groups():
    with pytest.raises(InputError, match=r"folds cannot be 4.*for validation"):
        open_run("many_views.flow", changes=FOLDED | {"held_out": "validation"})


def test_the_arms_on_clips_differ_only_in_their_views():
    settings = flow.SETTINGS["cpu"]
    with_flow = flow.clip_arm(settings, flow.ARMS["all_three"])
    fewer_views = replace(with_flow.views, names=("frame", "later"))
    assert flow.clip_arm(settings, flow.ARMS["two_frames"]) == replace(with_flow, views=fewer_views)


def test_the_colour_splits_are_twelve_with_hue_and_xyz_and_are_not_whitened():
    settings = which_views.PARTS["colours"].settings["cpu"]
    assert len(set(settings.splits)) == 12
    assert {"H/SV", "X/YZ", "Y/XZ", "Z/XY"} <= set(settings.splits)
    assert settings.scaling == "standardised"


def test_few_labels_are_balanced_nested_and_drawn_anew_for_each_seed():
    labels = np.arange(300) % 3
    few = few_labels.labelled_rows(labels, 4, seed=0)
    assert np.bincount(labels[few]).tolist() == [4, 4, 4]
    assert set(few) < set(few_labels.labelled_rows(labels, 10, seed=0))
    assert set(few) != set(few_labels.labelled_rows(labels, 4, seed=1))


def test_supervised_encoders_see_no_picture_beyond_the_few_labelled_ones():
    run = open_run("stl10.labels", changes={"steps": 3})
    split = photographs.draw(run)
    arm = photographs.arm_for(run.settings)
    rows = few_labels.labelled_rows(split.train.labels, 3, seed=0)
    blanked = np.zeros_like(split.train.images)
    blanked[rows] = split.train.images[rows]
    others_blank = replace(split, train=replace(split.train, images=blanked), pretraining=blanked)
    usual = few_labels.train_on_few(split, arm, 3, Trial())
    assert few_labels.train_on_few(others_blank, arm, 3, Trial()) == usual > 0.2
