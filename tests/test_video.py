"""Clips, their views, and the probe of actions."""

import numpy as np
import pytest
import torch

from replicate.datasets import Dataset, mnist_stand_in, stl10_stand_in, ucf101
from replicate.experiments.many_views import flow
from replicate.runs.lifecycle import open_run
from replicate.setups.clips import interval_over_groups, train_and_name_actions
from replicate.views.video import GAP, ClipViews, clip_flow


def test_a_clips_flow_points_the_way_that_its_digit_moves():
    digits = torch.as_tensor(mnist_stand_in()["images"][::100])[:, None]
    film = ucf101.film(digits, 0.0, torch.Generator().manual_seed(0))
    places = torch.arange(ucf101.SIZE)
    ends = film[:, [0, GAP]]
    ink = ends / ends.sum(dim=(2, 3), keepdim=True)
    centres = torch.stack([(ink * places).sum((2, 3)), (ink * places[:, None]).sum((2, 3))], 2)
    moves = centres[:, 1] - centres[:, 0]
    assert moves.norm(dim=1).median().item() == pytest.approx(ucf101.SPEED * GAP, rel=0.05)
    flows = [clip_flow(255 * one[:, None].expand(-1, 3, -1, -1)).mean((0, 2, 3)) for one in film]
    assert torch.cosine_similarity(moves, torch.stack(flows)).median() > 0.95


def numbered_clips():
    """Every pixel of a frame holds ten times its clip's number, plus its own."""
    values = 10 * np.arange(24)[:, None] + np.arange(10)
    frames = np.broadcast_to(values[..., None, None, None], (24, 10, 6, 8, 3)).astype(np.uint8)
    groups = np.arange(24) // 2
    columns = {"labels": np.arange(24) % 2, "groups": groups, "test": groups < 3}
    return Dataset("numbered", "stand-in", "", columns | {"frames": frames})


def test_validation_clips_are_whole_groups_of_the_training_clips():
    train, test = ucf101.split_clips(numbered_clips(), 4, "test")
    fitted, held = ucf101.split_clips(numbered_clips(), 4, "validation")
    assert train.frames.shape == (18, 10, 3, 4, 4)
    assert [set(part.groups) for part in (test, held)] == [{0, 1, 2}, {3, 6, 9}]
    assert set(fitted.groups) == set(train.groups) - set(held.groups)
    np.testing.assert_array_equal(held.frames[:, 0, 0, 0, 0] // 20, held.groups)


def test_the_three_views_come_from_one_moment_of_one_clip():
    frames = torch.as_tensor(ucf101.split_clips(numbered_clips(), 4, "test")[0].frames)
    flow = frames[:, :-1, :2].half()  # so that each flow names the frame that it starts from
    views = ClipViews(("frame", "later", "flow"), 4, 0.5, 0)
    rows = torch.arange(18)
    first, later, moves = views.drawn([frames, flow], rows, torch.Generator().manual_seed(0))
    first, later = (((view[:, 0, 0, 0] + 2) / 4 * 255).round() for view in (first, later))
    assert torch.equal(first // 10, rows + 6.0) and set((first % 10).tolist()) == {0, 1}
    assert torch.equal(later, first + GAP)
    assert torch.equal(moves[:, ::2, 0, 0].round(), first[:, None] + torch.arange(GAP))


def test_data_that_cannot_give_clips_are_refused():
    with pytest.raises(ValueError, match="stl10 needs frames"):
        ucf101.split_clips(stl10_stand_in(), 8, "test")
    with pytest.raises(ValueError, match="too few digits for 1000000 and 1 clips"):
        ucf101.split_clips(mnist_stand_in(), 8, "test", ucf101.Filming(10**6, 1))
    with pytest.raises(ValueError, match="more than 8 frames, got 8"):
        ClipViews(("frame", "flow"), 4, 0.5, 0).stored(torch.zeros(2, 8, 3, 4, 4))


def test_copies_within_a_group_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=50)
    groups = np.arange(50)
    alone = interval_over_groups(values, 0 * groups, groups)
    copied = interval_over_groups(values.repeat(10), np.zeros(500), groups.repeat(10))
    assert copied == pytest.approx(alone)
    assert alone[1] - alone[0] == pytest.approx(2 * 1.96 * values.std() / 50**0.5, rel=0.05)


@pytest.mark.slow
@pytest.mark.thorough
def test_flow_gives_a_better_probe_than_untrained_encoders():
    changes = {"width": 8, "training_clips": 1000, "test_clips": 500, "clip_steps": 200}
    changes |= {"clip_batch": 64, "clip_area": 0.8, "clip_distortion": 0}
    run = open_run("many_views.flow", device="cpu", changes=changes)
    arms = (flow.clip_arm(run.settings, views) for views in (("frame",), ("frame", "flow")))
    before, after = (train_and_name_actions(flow.clips(run), a, run.trial(0)) for a in arms)
    assert after.mean() > before.mean() + 0.1
