from dataclasses import replace

import numpy as np
import pytest
import torch

from replicate.experiments import stl10
from replicate.experiments.conduct import open_run
from replicate.experiments.two_views import fit_views, untrained_views
from replicate.probes import linear_probe
from replicate.training import embed

CPU = torch.device("cpu")
OBJECTIVES = ["contrastive", "predictive", "supervised"]


@pytest.fixture(scope="module")
def photographs():
    return stl10.draw(open_run("stl10", device="cpu")).train


def fit(images, labels, objective, settings, device=CPU):
    labels = labels if objective == "supervised" else None
    return fit_views(images, labels, stl10.recipe_for(settings, objective), 0, device)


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
    assert embed(trained.network, images).shape == (8, 2 * 8 * settings.width * 4)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_arm_starts_from_the_untrained_encoders(photographs, objective):
    settings = replace(stl10.SETTINGS["quick"], steps=1, peak_rate=1e-12, predictive_rate=1e-12)
    trained = fit(photographs.images, photographs.labels, objective, settings).network
    untrained = untrained_views(photographs.images, stl10.recipe_for(settings, objective), 0)
    torch.testing.assert_close(
        *(list(model.encoders.parameters()) for model in (trained, untrained))
    )


def test_validation_images_are_kept_out_of_training_and_of_the_test_set():
    judged = stl10.draw(open_run("stl10"))
    pilot = stl10.draw(open_run("stl10", changes={"held_out": "validation"}))
    np.testing.assert_array_equal(np.r_[pilot.pretraining, pilot.test.images], judged.train.images)


def test_the_probe_reads_a_linear_rule_at_any_scale_and_nothing_from_noise():
    random = np.random.default_rng(0)
    train, test = random.normal(size=(2, 500, 6)) * [1e-4, 1, 1, 1, 1, 1e4]
    assert linear_probe(train, train[:, 0] > 0, test, test[:, 0] > 0) > 0.95
    assert linear_probe(train, train[:, 0] > 0, test, random.random(500) > 0.5) < 0.6


def weight_sum(model):
    return model.weight.sum().item()


def test_a_stage_knows_a_model_by_its_values():
    run, first, second = open_run("infonce"), torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
    assert run.once(weight_sum, first) != run.once(weight_sum, second)
    second.load_state_dict(first.state_dict())
    run.once(weight_sum, second)
    assert len(run.finished) == 2
