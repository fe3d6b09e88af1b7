from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from replicate.datasets import mnist_stand_in
from replicate.datasets.photographs import split_images
from replicate.datasets.storage import Dataset
from replicate.experiments import stl10
from replicate.models.encoders import Encoder
from replicate.probes import linear_probe
from replicate.runs.lifecycle import open_run
from replicate.setups.photographs import arm_for, draw
from replicate.training.loop import Trial

CPU = torch.device("cpu")
RATES = [name for name in vars(stl10.Settings()) if name.endswith("_rate")]
OBJECTIVES = ["contrastive", "predictive", "supervised"]


@pytest.fixture(scope="module")
def photographs():
    return draw(open_run("stl10", device="cpu")).train


def fit(images, labels, objective, settings, device=CPU):
    target = labels if objective == "supervised" else settings.regression
    arm = stl10.arms(replace(settings, short_steps=settings.steps))[objective]
    return stl10.fit_arm(images, arm, objective, target, Trial(0, device))


@pytest.mark.parametrize(
    ("objective", "negatives"), [*((o, 0) for o in OBJECTIVES), ("contrastive", 50)]
)
def test_each_objective_lowers_its_loss(photographs, objective, negatives):
    """65 images in batches of 32 would leave a last batch of one."""
    settings = replace(stl10.SETTINGS["quick"], steps=100, batch=32, negatives=negatives)
    losses = fit(photographs.images[:65], photographs.labels[:65], objective, settings).losses
    assert losses[-10:].mean() < 0.85 * losses[:5].mean()


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_gpu_profile_takes_a_few_steps_on_a_cpu(objective):
    settings = replace(stl10.SETTINGS["gpu"], steps=2, batch=4)
    images = np.random.default_rng(0).integers(0, 256, (8, 3, 96, 96), dtype=np.uint8)
    trained = fit(images, np.arange(8) % 2, objective, settings)
    assert np.isfinite(trained.losses).all()
    assert arm_for(settings).features(trained.network, images).shape == (
        8,
        32 * sum(settings.widths),
    )


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_arm_starts_from_the_untrained_encoders(photographs, objective):
    settings = replace(stl10.SETTINGS["quick"], steps=1, **dict.fromkeys(RATES, 1e-12))
    trained = fit(photographs.images, photographs.labels, objective, settings).network
    untrained = arm_for(settings).untrained(photographs.images, 0)
    torch.testing.assert_close(
        *(list(model.encoders.parameters()) for model in (trained, untrained))
    )


def test_validation_images_are_kept_out_of_training_and_of_the_test_set():
    judged = draw(open_run("stl10"))
    pilot = draw(open_run("stl10", changes={"held_out": "validation"}))
    np.testing.assert_array_equal(np.r_[pilot.pretraining, pilot.test.images], judged.train.images)


def test_the_probe_reads_a_linear_rule_at_any_scale_and_nothing_from_noise():
    random = np.random.default_rng(0)
    train, test = random.normal(size=(2, 500, 6)) * [1e-4, 1, 1, 1, 1, 1e4]
    assert linear_probe(train, train[:, 0] > 0, test, test[:, 0] > 0) > 0.95
    assert linear_probe(train, train[:, 0] > 0, test, random.random(500) > 0.5) < 0.6


def shapes(profile):
    """A bar lies across or upright, in two random colours, somewhere in a noisy picture."""
    random = np.random.default_rng(0)
    labels = np.arange(600) % 2
    images = random.integers(0, 64, (600, 24, 24, 3)) + random.integers(0, 192, (600, 1, 1, 3))
    for image, label, at in zip(images, labels, random.integers(2, 18, 600), strict=True):
        (image if label else image.swapaxes(0, 1))[at : at + 4] = random.integers(0, 256, 3)
    arrays = {"images": images.astype(np.uint8), "labels": labels, "test": np.arange(600) >= 400}
    return Dataset("shapes", "stand-in", "", arrays)


def two_layers(channels, width):
    first = nn.Conv2d(channels, width, 4, 2, 1)
    second = nn.Conv2d(width, 7, 4, 2, 1)
    return Encoder(first, nn.BatchNorm2d(width), nn.GELU(), second, nn.BatchNorm2d(7), width=7)


def test_the_data_set_the_encoder_and_the_optimiser_are_settings(monkeypatch):
    steps = []
    real_step = torch.optim.SGD.step
    monkeypatch.setattr(torch.optim.SGD, "step", lambda self: steps.append(1) or real_step(self))
    own = {"dataset": f"{__name__}:shapes", "encoder": f"{__name__}:two_layers"}
    own |= {"optimiser": "sgd", "steps": 80, "short_steps": 80} | dict.fromkeys(RATES, 0.05)
    run = open_run("stl10", device="cpu", changes=own)
    fits = stl10.trainings(run)
    assert len(steps) == 5 * 80
    for trained in fits.values():
        assert trained.losses[-10:].mean() < 0.95 * trained.losses[:5].mean()
    features = arm_for(run.settings).features(fits["contrastive", 0].network, draw(run).test.images)
    assert features.shape == (200, 2 * 7 * 4)


def test_a_data_set_of_another_kind_is_refused():
    with pytest.raises(ValueError, match="mnist needs RGB images"):
        split_images(mnist_stand_in(), 16, "test")


def test_cmc_matches_the_views_of_unseen_photographs_and_untrained_encoders_do_not():
    run = open_run("stl10", device="cpu")
    arm = arm_for(run.settings)
    split = draw(run)
    torch.manual_seed(0)
    models = arm.cmc().eval(), arm.fit(split.pretraining, Trial()).network
    before, after = (stl10.bound_on(arm, model, split.test.images).nats for model in models)
    assert before < 0.1 and after > 0.4


def test_the_arms_of_the_comparison_differ_in_their_objective_and_rate_alone():
    arms = stl10.arms(replace(stl10.SETTINGS["cpu"], one_crop_rate=0.1, predictive_rate=0.1))
    ours = arms["one_crop"]
    theirs = arms["predictive"]
    assert ours == theirs and ours.views.one_crop and not arms["separate_crops"].views.one_crop


def test_the_probe_reads_a_picture_and_its_mirror_image_alike(photographs):
    arm = arm_for(stl10.SETTINGS["quick"])
    images = photographs.images[:4]
    model = arm.untrained(photographs.images, 0)
    plain, mirrored = (arm.features(model, x) for x in (images, images[..., ::-1].copy()))
    np.testing.assert_allclose(plain, mirrored, atol=1e-5)
    assert not np.allclose(plain, arm.features(model, images[:, :, ::-1].copy()), atol=0.1)
