"""Chapter 12's arms are the ones that their names promise, and its comparisons are fair."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch import nn

from replicate.experiments import scale
from replicate.experiments.scale import arms
from replicate.experiments.scale.scoring import layer_features
from replicate.experiments.scale.settings import FOURTH, LARGE, MIDDLE, SMALL
from replicate.models.encoders import half_alexnet, layer_widths, linear_head, picture_head
from replicate.plots.budgets import in_points
from replicate.runs.lifecycle import open_run
from replicate.setups.photographs import arm_for

ARMS = arms.all_arms(MIDDLE)
PICTURES = np.random.default_rng(0).integers(0, 256, (6, 3, 64, 64), dtype=np.uint8)


def choices(arm):
    """Return what an arm's recipe consists of. The rate goes with the loss or the optimiser."""
    recipe = arm.recipe
    return {
        "one crop": arm.views.one_crop,
        "head": getattr(arm, "head", picture_head),
        "negatives": recipe.negatives,
        "z": recipe.z_momentum,
        "temperature": recipe.temperature,
        "optimiser": (recipe.schedule.optimiser.__name__, recipe.schedule.weight_decay),
        "size": (arm.widths, recipe.batch, recipe.schedule.steps),
    }


def test_the_authors_recipe_is_theirs():
    assert choices(ARMS["authors"]) == {
        "one crop": True,
        "head": linear_head,
        "negatives": 4096,
        "z": 1,
        "temperature": 0.07,
        "optimiser": ("sgd", 1e-4),
        "size": ((16, 8), 128, 2000),
    }


def test_a_batch_shares_only_a_draw_of_more_than_128():
    shared = [n for n in arms.COUNTS if ARMS[f"negatives{n}"].recipe.shared_negatives]
    assert shared == [256, 1024, 8192]


def test_each_step_to_the_books_recipe_changes_one_thing():
    path = [ARMS["authors"], *arms.steps_to_the_book(MIDDLE).values()]
    changed = []
    for before, after in pairwise(map(choices, path)):
        changed.append([name for name in before if before[name] != after[name]])
    assert changed == [["z"], ["one crop"], ["negatives"], ["temperature"], ["head"], ["optimiser"]]


def test_the_linear_head_is_linear_once_it_is_trained():
    head = linear_head(features=32)
    head(torch.rand(20, 32))
    first, second = torch.rand(2, 1, 32)
    head.eval()
    torch.testing.assert_close(head((first + second) / 2), (head(first) + head(second)) / 2)


@pytest.mark.parametrize("name", ["authors", "book", "moco", "predictive", "negatives64"])
def test_an_arm_starts_from_its_controls_weights(name):
    torch.manual_seed(0)
    start = ARMS[name].new_model(10).encoders
    torch.manual_seed(0)
    control = nn.ModuleList(ARMS["authors"].encoders())
    torch.testing.assert_close(start.state_dict(), control.state_dict())


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("simclr", arms.operation_count),
        ("simclr_parameters", arms.parameter_count),
        ("simclr_features", arms.feature_count),
    ],
)
def test_simclr_is_the_narrowest_that_costs_as_much_as_cmc(name, cost):
    (width,) = ARMS[name].widths
    narrower = replace(ARMS[name], widths=(width - 1,))
    assert cost(narrower) < cost(ARMS["book"]) <= cost(ARMS[name])


def test_the_operations_count_both_of_simclrs_copies():
    simclr = replace(ARMS["simclr"], widths=(1,))
    products = 16 * 16 * 4 * 4 * 3 + 8 * 8 * 9 * 3 + 4 * 4 * 9 * 3 * 8
    assert arms.operation_count(simclr) == 2 * 2 * products


def test_each_budget_takes_six_to_eight_times_the_operations_of_the_last():
    totals = []
    for budget in (SMALL, MIDDLE, LARGE, FOURTH):
        totals.append(arms.operation_count(arm_for(budget)) * budget.batch * budget.steps)
    assert all(6 <= after / before <= 8 for before, after in pairwise(totals))


def test_every_layer_gives_about_as_many_features_and_the_last_gives_the_usual_ones():
    arm = ARMS["authors"]
    model = arm.untrained(PICTURES, seed=0)
    by_layer = layer_features(arm, model, PICTURES, "cpu")
    assert [features.shape[1] for features in by_layer] == [864, 648, 768]
    np.testing.assert_allclose(by_layer[-1], arm.features(model, PICTURES), atol=1e-5)


def test_half_an_alexnet_has_the_papers_maps():
    encoder = half_alexnet(channels=2, width=48)
    assert layer_widths(encoder) == [48, 96, 192, 192, 96]
    assert encoder(torch.zeros(2, 2, 64, 64)).shape == (2, encoder.width, 8, 8)


@pytest.mark.slow
def test_half_an_alexnet_trains_and_is_probed_at_all_five_layers():
    changes = {"encoder": "half_alexnet", "width": 2, "steps": 2, "probed": 100, "stored_size": 16}
    measured = scale.measure_arms(("authors", "predictive"), open_run("scale", changes=changes), 0)
    lead = measured["authors_layer1_probe"] - measured["predictive_layer1_probe"]
    assert measured["first_layer_gain"] == lead
    assert "authors_layer4_probe" in measured and "authors_layer5_probe" not in measured


def test_an_effect_is_given_in_points_and_zero_has_no_minus_sign():
    assert in_points([0.01, 0.02, 0.03]) == "+2.0 (-0.5 to +4.5)"
    assert in_points([-0.0003]) == "+0.0 (one seed)"
