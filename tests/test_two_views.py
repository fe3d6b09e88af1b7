from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from replicate.datasets.storage import Dataset
from replicate.experiments import many_views, stl10
from replicate.models.encoders import Encoder
from replicate.probes import linear_probe
from replicate.runs.conduct import open_run
from replicate.runs.photographs import arm_for, draw
from replicate.training.loop import Trial

CPU = torch.device("cpu")
OBJECTIVES = ["contrastive", "predictive", "supervised"]


@pytest.fixture(scope="module")
def photographs():
    return draw(open_run("stl10", device="cpu")).train


def fit(images, labels, objective, settings, device=CPU):
    target = labels if objective == "supervised" else settings.regression
    return stl10.fit_arm(
        images, stl10.arms(settings)[objective], objective, target, Trial(0, device)
    )


@pytest.mark.parametrize(
    ("objective", "negatives"), [*((o, 0) for o in OBJECTIVES), ("contrastive", 50)]
)
@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda",
            marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a cuda device"),
        ),
    ],
)
def test_each_objective_lowers_its_loss(photographs, objective, negatives, device):
    """65 images in batches of 32 would leave a last batch of one."""
    settings = replace(stl10.SETTINGS["quick"], steps=60, batch=32, negatives=negatives)
    losses = fit(
        photographs.images[:65], photographs.labels[:65], objective, settings, torch.device(device)
    ).losses
    assert losses[-10:].mean() < 0.85 * losses[:5].mean()


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_gpu_profile_takes_a_few_steps_on_a_cpu(objective):
    settings = replace(stl10.SETTINGS["gpu"], steps=2, batch=4)
    images = np.random.default_rng(0).integers(0, 256, (8, 3, 96, 96), dtype=np.uint8)
    trained = fit(images, np.arange(8) % 2, objective, settings)
    assert np.isfinite(trained.losses).all()
    assert arm_for(settings).features(trained.network, images).shape == (
        8,
        2 * 8 * settings.width * 4,
    )


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_arm_starts_from_the_untrained_encoders(photographs, objective):
    settings = replace(stl10.SETTINGS["quick"], steps=1, peak_rate=1e-12, predictive_rate=1e-12)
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
    random, labels = np.random.default_rng(0), np.arange(600) % 2
    images = random.integers(0, 64, (600, 24, 24, 3)) + random.integers(0, 192, (600, 1, 1, 3))
    for image, label, at in zip(images, labels, random.integers(2, 18, 600), strict=True):
        (image if label else image.swapaxes(0, 1))[at : at + 4] = random.integers(0, 256, 3)
    arrays = {"images": images.astype(np.uint8), "labels": labels, "test": np.arange(600) >= 400}
    return Dataset("shapes", "stand-in", "", arrays)


def two_layers(channels, width):
    first, second = nn.Conv2d(channels, width, 4, 2, 1), nn.Conv2d(width, 7, 4, 2, 1)
    return Encoder(first, nn.BatchNorm2d(width), nn.GELU(), second, nn.BatchNorm2d(7), width=7)


def test_the_data_set_the_encoder_and_the_optimiser_are_settings(monkeypatch):
    steps, real_step = [], torch.optim.SGD.step
    monkeypatch.setattr(torch.optim.SGD, "step", lambda self: steps.append(1) or real_step(self))
    own = {"dataset": f"{__name__}:shapes", "encoder": f"{__name__}:two_layers"}
    run = open_run("stl10", device="cpu", changes=own | {"optimiser": "sgd", "peak_rate": 0.05})
    fits = stl10.train_rivals(run, 0)
    assert len(steps) == 2 * run.settings.steps
    for trained in fits.values():
        assert trained.losses[-10:].mean() < 0.95 * trained.losses[:5].mean()
    features = arm_for(run.settings).features(fits["contrastive"].network, draw(run).test.images)
    assert features.shape == (200, 2 * 7 * 4)


def test_a_data_set_of_another_kind_is_refused():
    with pytest.raises(ValueError, match="mnist needs RGB images"):
        draw(open_run("stl10", changes={"dataset": "mnist"}))


def test_cmc_matches_the_views_of_unseen_photographs_and_untrained_encoders_do_not():
    run = open_run("stl10", device="cpu")
    arm, split = arm_for(run.settings), draw(run)
    torch.manual_seed(0)
    models = arm.cmc().eval(), arm.fit(split.pretraining, Trial()).network
    before, after = (stl10.bound_on(arm, model, split.test.images).nats for model in models)
    assert before < 0.1 and after > 0.4


@pytest.mark.slow
def test_cmc_gives_a_better_probe_than_its_untrained_encoders():
    """On moving digits. The stand-in's photographs differ in colour, which any encoder shows."""
    changes = {"width": 8, "training_clips": 2000, "test_clips": 500, "clip_steps": 250}
    run = open_run("many_views", device="cpu", changes=changes | {"clip_batch": 64})
    arms = {"untrained": ("frame",), "trained": ("frame", "flow")}
    probes = many_views.name_digits(run, 0, run.settings.scenery, arms)
    assert probes["trained"] > probes["untrained"] + 0.15
