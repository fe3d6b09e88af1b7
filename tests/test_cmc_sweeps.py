"""The stages of chapters 7 to 9."""

import math
from dataclasses import replace

import pytest
import torch
from torch import nn

from replicate.datasets import factors
from replicate.experiments import negatives, stl10, which_views
from replicate.information import Bound
from replicate.metrics.costs import gathered_scores, kept_megabytes, loss_costs
from replicate.models.memory import MemoryBank
from replicate.runs.lifecycle import open_run
from replicate.setups.rooms import draw_rooms, fit_rooms, room_arm
from replicate.training import Schedule
from replicate.training.loop import Trial


def test_the_arms_of_chapter_7_differ_in_what_they_name():
    settings = negatives.SETTINGS["quick"]
    arms = negatives.main_arms(settings) | negatives.other_arms(settings)
    rows = torch.arange(8)
    same = [torch.ones(8, 128)] * 2

    def model_of(name):
        model = arms[name].cmc(50)
        for bank in model.banks:
            bank.entries[:] = 128**-0.5
        return model

    for name, candidates in {"bank1": 2, "bank16": 17, "bank4096": 4097, "full": 50}.items():
        loss = model_of(name).bank_loss(same, rows, torch.Generator())
        assert loss.item() == pytest.approx(2 * math.log(candidates), abs=1e-3)
    for name, follows in {"frozen_z": False, "running_z": True}.items():
        model = model_of(name)
        model.bank_loss(same, rows, torch.Generator())
        assert negatives.total_probability(model) == pytest.approx(1, abs=1e-3)
        first = model.nce[0].log_z.item()
        model.bank_loss([torch.eye(8, 128)] * 2, rows, torch.Generator())
        assert (model.nce[0].log_z.item() != first) == follows


def test_gathering_gives_the_same_scores_in_far_more_memory():
    bank = MemoryBank(30, 8)
    anchors = torch.randn(4, 8)
    rows = torch.arange(4)
    torch.manual_seed(0)
    gathered = gathered_scores(bank, anchors, rows, 0.1, 100)
    torch.manual_seed(0)
    torch.testing.assert_close(gathered, bank.scores(anchors, rows, 0.1, 100), atol=1e-5, rtol=0)
    costs = loss_costs(nn.Linear(1, 1), torch.ones(32, 1), 128, 512, (100,))
    assert (
        costs["gathered100_megabytes"] > 32 * 512 * 128 * 4 / 1e6 > 10 * costs["nce100_megabytes"]
    )


def test_kept_memory_counts_a_tensor_once():
    values = torch.ones(250_000, requires_grad=True)
    assert kept_megabytes(lambda: (values * values).sum()) == 1


@pytest.mark.parametrize(
    ("seen", "core", "full"),
    [
        ((0,), 0, 0),
        ((0, 2), 1, 1),
        ((1, 2), 0, 1),
        ((0, 1, 3), 2, 3),
        ((1, 2, 3), 0, 3),
        ((0, 1, 2, 3), 3, 6),
    ],
)
def test_the_information_diagram_counts_pairs(seen, core, full):
    factor = factors.SUBSETS.index(seen)
    assert [factors.pair_counts(graph)[factor] for graph in ("core", "full")] == [core, full]


def test_a_view_sees_its_own_factors_and_no_other():
    hidden, views = factors.draw_views(4000, 0.5, torch.Generator().manual_seed(0))
    for number, view in enumerate(views):
        visible = (hidden.T @ view / 4000).abs().amax(dim=1) > 0.5
        assert visible.tolist() == [number in seen for seen in factors.SUBSETS]


def test_validation_rooms_come_from_the_training_rooms():
    train = draw_rooms(open_run("many_views"))[0]
    parts = draw_rooms(open_run("many_views", changes={"held_out": "validation"}))
    scenes = sorted(view.tobytes() for part in parts for view in part.views)
    assert scenes == sorted(view.tobytes() for view in train.views)


@pytest.mark.parametrize("objective", ["same_place", "global_local", "whole_image", "supervised"])
def test_each_room_objective_starts_from_the_untrained_encoder_and_learns(objective):
    run = open_run("many_views")
    scenes = draw_rooms(run)[0]
    train = scenes._replace(views=scenes.views[:16], labels=scenes.labels[:16])  # one batch
    arm = room_arm(run.settings)
    views = ("L",) if objective == "supervised" else ("L", "ab")

    def fit(objective, schedule):
        recipe = replace(arm.recipe, batch=16, schedule=schedule)
        chosen = replace(arm, objective=objective, views=views, recipe=recipe)
        return fit_rooms(train, chosen, Trial())

    blank, before = (fit(name, Schedule(1, 1e-12)) for name in ("untrained", objective))
    torch.testing.assert_close(*(list(m.encoders[0].parameters()) for m in (blank, before)))
    after = fit(objective, Schedule(60, 1e-2))
    stacked = torch.as_tensor(train.views).float()
    inputs = [stacked[:, :1], stacked[:, 1:3]]
    if objective == "supervised":
        inputs = [torch.cat([inputs[0], torch.as_tensor(train.labels)[:, None]], dim=1)]
    first, last = (m.train().loss(inputs, None, torch.Generator()) for m in (before, after))
    floor = 0
    if objective == "global_local":  # it also has to choose among a scene's places, both ways
        floor = 2 * math.log(after(inputs)[0].local.shape[1])
    assert last - floor < 0.95 * (first - floor)


def test_a_large_draw_from_the_bank_is_shared_on_the_gpu_profile_alone():
    for profile, shared in {"cpu": [], "gpu": ["frozen_z", "bank4096"]}.items():
        arms = negatives.main_arms(negatives.SETTINGS[profile])
        assert [name for name, arm in arms.items() if arm.recipe.shared_negatives] == shared
    with_bank = replace(stl10.SETTINGS["gpu"], negatives=16_384)
    assert stl10.arms(with_bank)["contrastive"].recipe.shared_negatives


def test_each_number_of_negatives_gets_its_own_temperature():
    settings = negatives.Settings(tuned_temperatures=(0.1, 0.2, 0.3, 0.4, 0.5), temperature=0.6)
    found = [
        negatives.bank_arm(settings, n).recipe.temperature for n in (1, 2, 8, 16, 4096, 16_384)
    ]
    assert found == pytest.approx([0.1, 0.2, 0.35, 0.4, 0.6, 0.6])


def test_the_middle_distance_is_chosen_by_validation_and_is_never_an_end():
    probes = [0.1, 0.2, 0.5, 0.3, 0.4]
    validation = [0.9, 0.1, 0.2, 0.3, 0.8]
    pairs = enumerate(zip(probes, validation, strict=True), 1)
    outcomes = {d: which_views.Outcome(probe, Bound(1, 0, 7), held) for d, (probe, held) in pairs}
    measured = which_views.distance_scores(outcomes)
    assert (measured["middle_distance"], measured["middle_probe"]) == (4, 0.3)


def test_a_trend_that_untrained_encoders_explain_is_no_gain():
    outcomes = {
        f"a/{nats}": which_views.Outcome(0.6 - 0.01 * nats, Bound(nats, 0, 7), 0, 0.5 - 0.02 * nats)
        for nats in range(6)
    }
    measured = which_views.colour_scores(outcomes)
    names = ("colour_correlation", "untrained_colour_correlation", "gain_correlation")
    assert [measured[name] for name in names] == pytest.approx([-1, -1, 1])
    assert measured["colour_headroom"] == 2
