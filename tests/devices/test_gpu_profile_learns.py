"""With the gpu profile's settings, each kind of CMC training lowers its loss."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from replicate.datasets import mnist_stand_in, nyu, ucf101
from replicate.datasets.photographs import Photographs, Split
from replicate.datasets.ucf101 import Clips
from replicate.experiments import many_views, negatives, simclr, which_views
from replicate.experiments.many_views import flow, rooms
from replicate.runs.lifecycle import open_run
from replicate.setups.clips import train_and_name_actions
from replicate.training.checkpoints import Checkpoints
from replicate.training.loop import Trial

CPU = torch.device("cpu")
NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a cuda device")
DEVICES = [CPU, pytest.param(torch.device("cuda"), marks=NEEDS_CUDA)]


STEPS = 10


def tinted_photographs(size):
    """Each has stripes and a tint of its own, in one of two classes: reddish and bluish."""
    random = np.random.default_rng(0)
    labels = np.arange(24) % 2
    tints = random.uniform(0, 60, (24, 3, 1, 1)) + 120 * np.eye(3)[2 * labels][:, :, None, None]
    waves = np.sin(np.arange(size) * random.uniform(0.1, 1, (24, 1, 1, 1)))
    images = (tints + 35 * (1 + waves) * np.ones((size, 1))).astype(np.uint8)
    train, test = (Photographs(images[part], labels[part]) for part in (np.s_[:12], np.s_[12:]))
    return Split(train, test, images[:6])


def watched_trial(device):
    return Trial(0, device, Checkpoints())


def assert_learnt(losses):
    assert losses[-3:].mean() < 0.8 * losses[0]


@pytest.mark.parametrize("device", DEVICES, ids=str)
@pytest.mark.parametrize(
    ("name", "guess"), [("full", 6), ("bank16384", 16_385), ("frozen_z", 4097)]
)
def test_chapter_7s_gpu_profile_takes_a_few_steps(device, name, guess):
    settings = replace(negatives.SETTINGS["gpu"], steps=STEPS, batch=6, smallest_area=0.9, width=16)
    outcome, frozen = (
        negatives.train_and_probe(
            tinted_photographs(settings.stored_size),
            (negatives.main_arms(each) | negatives.other_arms(each))[name],
            Trial(0, device),
        )
        for each in (settings, replace(settings, peak_rate=1e-12))
    )
    assert -1 < outcome.losses[0] - 2 * math.log(guess) < 4  # it starts about as well as guessing
    if name == "frozen_z":  # the scores move, and Z does not follow
        assert abs(math.log(outcome.total_probability / frozen.total_probability)) > 1
    else:  # a bank that fills lowers the loss even if nothing is learnt
        assert outcome.losses[-3:].mean() < frozen.losses[-3:].mean() - 0.5
    assert outcome.probe > 0.8  # of 12 pictures. Another device draws other batches


@pytest.mark.parametrize("device", DEVICES, ids=str)
@pytest.mark.parametrize("name", ["full", "supervised"])
def test_chapter_8s_gpu_profile_takes_a_few_steps_on_rooms(device, name):
    settings = replace(many_views.SETTINGS["gpu"], room_steps=2 * STEPS, room_batch=2, width=16)
    settings = replace(settings, supervised_steps=2 * STEPS)
    scenes = nyu.split_rooms(open_run("many_views").data["nyu"], settings.room_height, "test")[1]
    dark = (scenes.views[:2, 0] < np.median(scenes.views[:2, 0])).astype(np.uint8)
    two = nyu.Rooms(scenes.views[:2], 1 + dark)
    trial = watched_trial(device)
    arm = (rooms.main_arms(settings) | rooms.other_arms(settings))[name]
    assert rooms.train_and_segment((two, two), arm, 1, 20, trial)["L"].mean_iou > 0.7
    assert_learnt(trial.checkpoints.losses[0])


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_chapter_9s_gpu_profile_takes_a_few_steps(device):
    settings = replace(which_views.SETTINGS["gpu"], steps=30, patch_steps=30, batch=6, width=16)
    split = tinted_photographs(settings.stored_size)
    seen = Photographs(*(np.concatenate([part[:6]] * 4) for part in vars(split.train).values()))
    split = Split(seen, Photographs(seen.images[:12], seen.labels[:12]), split.pretraining)
    colours = which_views.colour_arm(settings, "R/GB")
    patches = which_views.patch_arm(settings, max(settings.distances))
    for outcome in (
        which_views.try_colours(split, colours, "whitened", Trial(0, device)),
        which_views.try_patches(split, patches, Trial(0, device)),
    ):
        assert 0.3 < outcome.bound.nats <= outcome.bound.ceiling == pytest.approx(math.log(6))
        assert outcome.probe == 1


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_chapter_11s_gpu_profile_takes_a_few_steps(device):
    settings = replace(simclr.SETTINGS["gpu"], steps=2 * STEPS, batch=6, width=16)
    trial = watched_trial(device)
    settings = replace(settings, smallest_area=0.9, distortion=0.1)
    split = tinted_photographs(settings.stored_size)
    stills = [Clips(p.images[:, None], p.labels, p.labels) for p in (split.train, split.test)]
    for arm in map(simclr.simclr_arm, (settings, replace(settings, simclr_rate=1e-12))):
        assert simclr.train_and_probe(split, stills, arm, True, trial) == (1, 1)
    trained, frozen = (losses[-3:].mean() for losses in trial.checkpoints.losses)
    assert trained < 0.8 * frozen


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_chapter_8s_gpu_profile_takes_a_few_steps_on_clips(device):
    settings = replace(flow.SETTINGS["gpu"], clip_steps=25, clip_batch=8, clip_area=0.9, width=16)
    train = ucf101.split_clips(mnist_stand_in(), settings.clip_side, "test", ucf101.Filming(8, 1))[
        0
    ]
    train = ucf101.Clips(np.tile(train.frames, (2, 1, 1, 1, 1)), np.arange(16) % 2, np.arange(16))
    arm = flow.clip_arm(settings, flow.ARMS["all_three"])
    trial = watched_trial(device)
    assert train_and_name_actions((train, train), arm, trial).mean() > 0.8
    assert_learnt(*trial.checkpoints.losses)
