"""The stages of chapters 7 to 9."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from replicate.experiments import clips, factors, many_views, negatives, rooms, sweeps, which_views
from replicate.experiments.conduct import open_run
from replicate.experiments.loss_costs import gathered_scores, kept_megabytes, loss_costs
from replicate.experiments.stl10 import Photographs, Split
from replicate.information import Bound
from replicate.memory import MemoryBank
from replicate.training import Schedule

CPU = torch.device("cpu")
NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a cuda device")
DEVICES = [CPU, pytest.param(torch.device("cuda"), marks=NEEDS_CUDA)]


def noise_photographs(size):
    images = np.random.default_rng(0).integers(0, 256, (40, 3, size, size), dtype=np.uint8)
    labels = np.arange(20) % 2
    return Split(Photographs(images[:20], labels), Photographs(images[20:], labels), images[:20])


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_chapter_7s_gpu_profile_takes_a_few_steps(device):
    s = replace(negatives.SETTINGS["gpu"], steps=2, batch=4)
    arms = negatives.main_arms(s) | negatives.other_arms(s)
    for name in ("frozen_z", "full", "bank16384"):
        outcome = negatives.train_and_probe(noise_photographs(s.stored_size), arms[name], 0, device)
        assert np.isfinite(outcome.losses).all()


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_chapter_8s_gpu_profile_takes_a_few_steps(device):
    s = replace(many_views.SETTINGS["gpu"], room_steps=2, room_batch=2)
    scenes = rooms.split_rooms(open_run("many_views").data["nyu"], s.room_height, "test")[1]
    two = rooms.Rooms(scenes.views[:2], scenes.labels[:2])
    for recipe in (
        many_views.main_room_arms(s)["full"],
        many_views.other_room_arms(s)["supervised"],
    ):
        assert 0 <= rooms.train_and_segment((two, two), recipe, 1, 2, 0, device)["L"].mean_iou <= 1
    run = open_run("many_views", device=device.type, changes={"width": s.width, "clip_steps": 2})
    run.settings = replace(run.settings, training_clips=100, test_clips=20)
    arm = {"all": many_views.CLIP_ARMS["all_three"]}
    assert 0 <= many_views.name_digits(run, 0, s.scenery, arm)["all"] <= 1


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_chapter_9s_gpu_profile_takes_a_few_steps(device):
    s = replace(which_views.SETTINGS["gpu"], steps=2, patch_steps=2, batch=4)
    split, patches = noise_photographs(s.stored_size), which_views.patch_recipe(s)
    colour = which_views.try_split(split, sweeps.recipe_for(s), s.splits[1], 0, device)
    farthest = which_views.try_distance(split, patches, max(s.distances), 0, device)
    for outcome in (colour, farthest):
        assert outcome.bound.nats <= outcome.bound.ceiling == pytest.approx(math.log(10))


def test_the_arms_of_chapter_7_differ_in_what_they_name():
    s = negatives.SETTINGS["quick"]
    arms, rows = negatives.main_arms(s) | negatives.other_arms(s), torch.arange(8)
    same = [torch.ones(8, 128)] * 2

    def model_of(name):
        model = negatives.Banked(arms[name].recipe, 50, arms[name].estimator)
        for bank in model.banks:
            bank.entries[:] = 128**-0.5
        return model

    for name, candidates in {"bank16": 17, "bank4096": 4097, "full": 50}.items():
        loss = model_of(name).bank_loss(same, rows, torch.Generator())
        assert loss.item() == pytest.approx(2 * math.log(candidates), abs=1e-3)
    for name, follows in {"frozen_z": False, "running_z": True}.items():
        model = model_of(name)
        model.bank_loss(same, rows, torch.Generator())
        assert model.total_probability() == pytest.approx(1, abs=1e-3)
        first = model.nce[0].log_z.item()
        model.bank_loss([torch.eye(8, 128)] * 2, rows, torch.Generator())
        assert (model.nce[0].log_z.item() != first) == follows


def test_gathering_gives_the_same_scores_in_far_more_memory():
    bank, anchors, rows = MemoryBank(30, 8), torch.randn(4, 8), torch.arange(4)
    torch.manual_seed(0)
    gathered = gathered_scores(bank, anchors, rows, 0.1, 100)
    torch.manual_seed(0)
    torch.testing.assert_close(gathered, bank.scores(anchors, rows, 0.1, 100), atol=1e-5, rtol=0)
    costs = loss_costs(sweeps.recipe_for(negatives.SETTINGS["quick"]), 512, (100,))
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
    train = many_views.rooms(open_run("many_views"))[0]
    parts = many_views.rooms(open_run("many_views", changes={"held_out": "validation"}))
    scenes = sorted(view.tobytes() for part in parts for view in part.views)
    assert scenes == sorted(view.tobytes() for view in train.views)


@pytest.mark.parametrize("objective", ["same_place", "global_local", "whole_image", "supervised"])
def test_each_room_objective_starts_from_the_untrained_encoder_and_learns(objective):
    run = open_run("many_views")
    train, recipe = many_views.rooms(run)[0], many_views.room_recipe(run.settings)
    views = ("L",) if objective == "supervised" else ("L", "ab")
    recipe = replace(recipe, objective=objective, views=views, batch=16)
    blank = rooms.fit_rooms(train, replace(recipe, objective="untrained"), 0, CPU)
    before = rooms.fit_rooms(train, replace(recipe, schedule=Schedule(1, 1e-12)), 0, CPU)
    torch.testing.assert_close(*(list(m.encoders[0].parameters()) for m in (blank, before)))
    after = rooms.fit_rooms(train, replace(recipe, schedule=Schedule(60, 1e-2)), 0, CPU)
    inputs = torch.as_tensor(train.views).float()
    if objective == "supervised":
        inputs[:, 1] = torch.as_tensor(train.labels)
    first, last = (m.train().loss(inputs, None, torch.Generator()) for m in (before, after))
    assert last < 0.95 * first


def test_a_clips_flow_points_the_way_that_its_digit_moves():
    digits = torch.as_tensor(open_run("many_views").data["mnist"]["images"][::100])[:, None]
    film = clips.film(digits, 0.0, torch.Generator().manual_seed(0))
    places = torch.arange(clips.SIZE)
    ink = film[:, :2] / film[:, :2].sum(dim=(2, 3), keepdim=True)
    centres = torch.stack([(ink * places).sum((2, 3)), (ink * places[:, None]).sum((2, 3))], 2)
    moves = centres[:, 1] - centres[:, 0]
    assert moves.norm(dim=1).median().item() == pytest.approx(clips.SPEED * clips.GAP, rel=0.05)
    assert torch.cosine_similarity(moves, film[:, 2:].mean(dim=(2, 3))).median() > 0.95


def test_the_middle_distance_is_chosen_by_validation_and_is_never_an_end(monkeypatch):
    def outcomes(names, *columns):
        rows = zip(names, *columns, strict=True)
        return {n: which_views.Outcome(p, Bound(b, 0, 7), v) for n, p, b, v in rows}

    probes, nats, validation = [0.1, 0.2, 0.5, 0.3, 0.4], [5, 4, 1, 3, 2], [0.9, 0.1, 0.2, 0.3, 0.8]
    colours = outcomes("abcde", probes, nats, validation)
    monkeypatch.setattr(which_views, "colour_outcomes", lambda *_: colours)
    distances = outcomes([1, 2, 3, 4, 5], probes, nats, validation)
    monkeypatch.setattr(which_views, "distance_outcomes", lambda *_: distances)
    measured = which_views.measure(None, 0)
    assert (measured["middle_distance"], measured["middle_probe"]) == (4, 0.3)
    assert (measured["colour_correlation"], measured["colour_headroom"]) == pytest.approx((-1, 2))
