"""The edits that the chapters suggest: each has its effect on the later cells, and on a figure."""

import math

import numpy as np
import pytest
import torch
from chapter_cells import as_written, run_cells
from scipy import ndimage
from torch import nn

from replicate.datasets.factors import SUBSETS
from replicate.losses import contrastive_loss, cosine_scores, multiview_loss
from replicate.metrics import rms_radius, within_group_share

pytestmark = pytest.mark.slow
thorough = pytest.mark.thorough

PUSH = "return (margin - distance).clamp(min=0) ** 2 / 2"


def before_and_after(chapter, edits, caption):
    """Return the chapter's names without the edits and with them. That figure must change."""
    before = as_written(chapter)
    after = run_cells(chapter, edits)
    assert after.picture(caption) != before.picture(caption)
    return before.names, after.names


def layers(network, kind):
    return [layer for layer in network.modules() if isinstance(layer, kind)]


@thorough
def test_without_an_edit_the_figures_repeat():
    first = as_written("mnist")
    second = run_cells("mnist")
    for caption in first.figures:
        assert first.picture(caption) == second.picture(caption)


@thorough
def test_a_push_that_never_stops_reaches_every_point_and_widens_the_ring_and_the_map():
    edits = {PUSH: "return margin * (-distance).exp()"}
    before, after = before_and_after("springs", edits, "A ring")
    assert before["each"].norm(dim=1).min() == 0 < after["each"].norm(dim=1).min()
    assert rms_radius(after["path"][-1].numpy()) > 1.5 * rms_radius(before["path"][-1].numpy())
    assert rms_radius(after["maps"]["both springs"]) > rms_radius(before["maps"]["both springs"])


def test_without_a_push_the_ring_and_the_map_collapse():
    before, after = before_and_after("springs", {PUSH: "return 0 * distance"}, "both maps")
    assert rms_radius(after["path"][-1].numpy()) < 0.1 * rms_radius(before["path"][-1].numpy())
    radius = rms_radius(before["maps"]["both springs"])
    assert rms_radius(after["maps"]["both springs"]) < 0.1 * radius


def test_other_digits_fill_the_graph_and_the_map():
    _, after = before_and_after("mnist", {"digits = (4, 9)": "digits = (3, 5, 8)"}, "your map")
    settings = after["settings"]
    assert set(after["train"].labels) == set(after["test"].labels) == {3, 5, 8}
    assert len(after["similar"]) == 3 * settings.train_each
    assert after["points"].shape == (3 * settings.test_each, 2)


@thorough
def test_another_layer_is_in_the_trained_network_and_in_its_control():
    last = "nn.Linear(30, 2),"
    _, after = before_and_after(
        "mnist", {last: f"nn.Linear(30, 30), nn.Tanh(), {last}"}, "your map"
    )
    trained, _ = layers(after["network"], nn.Linear)
    untrained, _ = layers(after["untrained"], nn.Linear)
    assert trained.weight.shape == untrained.weight.shape == (30, 30)
    assert not torch.equal(trained.weight, untrained.weight)


@thorough
def test_a_larger_margin_gives_a_larger_map():
    edits = {"= settings.margin": "= 10 * settings.margin"}
    before, after = before_and_after("mnist", edits, "your map")
    assert rms_radius(after["points"]) > 3 * rms_radius(before["points"])


@thorough
def test_rotations_change_every_copy_and_leave_the_prior_graph():
    rotate = "ndimage.rotate(images, amount, axes=(2, 3), reshape=False, order=1)"
    edits = {
        "ndimage.shift(images, (0, 0, 0, amount), order=1)": rotate,
        "-6, -3, 0, 3, 6": "-40, -20, 0, 20, 40",
    }
    before, after = before_and_after("shifts", edits, "Figure 7")
    for copies, originals in (("train", "originals"), ("test", "unseen"), ("sliding", "unseen")):
        images = getattr(after[copies], "images", after[copies])
        turned = ndimage.rotate(after[originals].images[0, 0], -40, reshape=False, order=1)
        np.testing.assert_allclose(images[0, 0], turned, atol=1e-6)
    assert (after["prior_graph"] != before["prior_graph"]).nnz == 0
    assert (after["pixel_graph"] != before["pixel_graph"]).nnz > 0


@thorough
def test_without_edges_between_copies_the_prior_graphs_map_sorts_by_shift():
    edits = {"np.ones((len(amounts), len(amounts)))": "np.eye(5)"}
    before, after = before_and_after("shifts", edits, "Figure 7")
    i, j = after["prior_graph"].nonzero()
    assert (after["train_amount"][i] == after["train_amount"][j]).all()
    np.testing.assert_array_equal(after["points"]["pixel graph"], before["points"]["pixel graph"])

    def share_within_digits(names):
        digit = np.arange(len(names["unseen"].labels)).repeat(5)
        return within_group_share(names["points"]["prior graph"], digit)

    assert share_within_digits(after) > 2 * share_within_digits(before)


@thorough
def test_without_elevation_edges_drlim_and_lle_get_rings():
    _, after = before_and_after("norb", {"tilt <= 5": "tilt == 0"}, "Figure 8")
    for graph in ("similar", "graph"):
        i, j = after[graph].nonzero()
        assert (after["train"].elevation[i] == after["train"].elevation[j]).all()
    torch.manual_seed(0)
    start = after["new_network"]()(torch.as_tensor(after["train"].images))
    i, j = np.triu_indices(len(start), 1)
    dissimilar = torch.as_tensor(~after["similar"][i, j])
    first_loss = contrastive_loss(start[i], start[j], dissimilar, after["settings"].margin, "mean")
    assert after["fits"][0].losses[0] == pytest.approx(first_loss.item(), rel=1e-4)


@thorough
def test_two_outputs_give_a_flat_map():
    before, after = before_and_after("norb", {"nn.Linear(20, 3)": "nn.Linear(20, 2)"}, "Figure 8")
    assert before["points"].shape[1] == 3
    assert after["points"].shape[1] == 2


@thorough
def test_a_cosine_critic_gives_the_plotted_scores():
    edits = {"return z1 @ z2.T": "return cosine_scores(z1, z2, 0.1)"}
    _, after = before_and_after("infonce", edits, "Your critic")
    critic = after["critic"]
    v1, v2 = after["pairs"]
    cosines = cosine_scores(critic.f1(v1), critic.f2(v2), 0.1).detach()
    torch.testing.assert_close(after["scores"], cosines - cosines.mean(dim=1, keepdim=True))


def test_a_large_truth_takes_the_oracle_to_the_ceiling():
    before, after = before_and_after(
        "infonce", {"true_nats = 6": "true_nats = 20"}, "from your critic"
    )

    def bound(names, critic):
        return names["bound"](names[critic], 1024)

    assert bound(before, "oracle") < 6 < math.log(1024) - 0.01 < bound(after, "oracle")
    assert bound(after, "critic") > bound(before, "critic") + 0.5


@thorough
def test_another_split_reaches_the_training_and_the_embeddings():
    edits = {
        "[(lab[:, :1] - 50) / 25, lab[:, 1:] / 15]": "[4 * rgb[:, :1] - 2, 4 * rgb[:, 1:] - 2]"
    }
    before, after = before_and_after("stl10", edits, "as queries")
    assert np.mean(after["losses"][-3:]) < np.mean(before["losses"][-3:])
    rgb = torch.as_tensor(after["split"].test.images) / 255
    expected = after["model"]((4 * rgb - 2).split((1, 2), dim=1))
    torch.testing.assert_close(list(after["after"]), expected)


@thorough
def test_a_temperature_of_one_reaches_the_loss():
    edits = {"= settings.temperature": "= 1"}
    _, after = before_and_after("stl10", edits, "as queries")
    guessing = 2 * math.log(after["settings"].batch)
    assert after["losses"][0] == pytest.approx(guessing, abs=0.05)
    views = after["draw_batch"]()
    expected = multiview_loss(after["model"](views), "full", 1)
    torch.testing.assert_close(after["cmc_loss"](after["model"], views), expected)


@thorough
def test_another_pooling_is_in_the_trained_encoders_and_in_their_control():
    _, after = before_and_after("stl10", {"nn.MaxPool2d(2)": "nn.AvgPool2d(2)"}, "as queries")
    for name in ("model", "untrained"):
        assert len(layers(after[name], nn.AvgPool2d)) == 4
        assert not layers(after[name], nn.MaxPool2d)


@thorough
def test_a_high_momentum_keeps_the_bank_at_its_random_start():
    before, after = before_and_after(
        "negatives", {"momentum = 0.5": "momentum = 0.99"}, "your bank"
    )
    for loss in ("softmax", "NCE"):
        assert after["memories"][loss][-1] < 0.1 < 0.3 < before["memories"][loss][-1]


def test_one_negative_starts_at_the_loss_of_a_choice_between_two():
    before, after = before_and_after("negatives", {"negatives = 256": "negatives = 1"}, "your bank")
    for names, candidates in ((before, 257), (after, 2)):
        losses = names["losses"]["softmax"]
        assert losses[0] == pytest.approx(2 * math.log(candidates), abs=0.4)


@thorough
def test_a_chain_is_counted_and_trained_on_factors_and_on_rooms():
    edits = {"graphs = {": 'graphs = {"chain": [(0, 1), (1, 2), (2, 3)],'}
    before, after = before_and_after("many_views", edits, "measured on your")
    counts = dict(zip(SUBSETS, after["counts"]["chain"], strict=True))
    assert [counts[0, 2], counts[1, 2], counts[0, 1, 2, 3]] == [0, 1, 3]
    np.testing.assert_array_equal(after["kept"]["core view"], before["kept"]["core view"])
    assert not np.array_equal(after["kept"]["chain"], after["kept"]["core view"])

    def gradient_on_lightness(names):
        """Return it after the head of the normals has been spoilt."""
        model = names["new_model"]()
        nn.init.constant_(model[3].global_head[-1].bias, math.nan)
        loss = names["room_loss"](model, torch.Generator())
        return torch.autograd.grad(loss, model[0].encoder[0].weight)[0]

    assert gradient_on_lightness(before).isnan().all()
    assert gradient_on_lightness(after).isfinite().all()  # L is paired with colour alone


@thorough
def test_a_dropped_view_loses_its_factor_and_its_encoder_is_never_run():
    before, after = before_and_after("many_views", {"[0, 1, 2, 3]": "[0, 1, 3]"}, "your encoder")
    its_own = SUBSETS.index((2,))
    assert after["kept"]["full graph"][its_own] < 0.01 < before["kept"]["full graph"][its_own]
    norms = [layers(branch, nn.BatchNorm2d)[0] for branch in after["model"]]
    steps = after["settings"].room_steps
    assert [norm.num_batches_tracked for norm in norms] == [steps, steps, 0, steps]


@thorough
def test_own_views_get_encoders_of_their_channels_and_move_only_their_own_star():
    edits = {"[outlines, colours]": "[rgb[:, :2], rgb]"}
    before, after = before_and_after("which_views", edits, "Your views")
    arm = after["arm_with"](after["my_views"])
    first_layers = [layers(encoder, nn.Conv2d)[0] for encoder in arm.encoders()]
    assert [layer.in_channels for layer in first_layers] == [2, 3]
    assert after["outcomes"]["yours"]["bound"] != before["outcomes"]["yours"]["bound"]
    assert after["outcomes"]["L/ab"] == before["outcomes"]["L/ab"]


def copies_of_an_orange_picture(names):
    """Return what chapter 11's training gives its model, if every photograph is plain orange."""
    seen = []

    def model(views):
        seen.extend(views)
        return [views[0].flatten(1)]

    orange = torch.tensor([250, 120, 30], dtype=torch.uint8)[:, None, None]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(names, "images", orange.expand_as(names["images"]))
        names["batch_loss"](model, torch.Generator().manual_seed(0))
    return seen[0]


def test_with_crops_alone_the_training_sees_no_change_of_colour():
    edits = {"[crop, jitter, make_grey]": "[crop]"}
    before, after = before_and_after("simclr", edits, "your encoder")
    assert copies_of_an_orange_picture(before).std(dim=0).min() > 0.1
    assert copies_of_an_orange_picture(after).std(dim=0).max() < 1e-4


@thorough
def test_without_augmentations_the_training_sees_whole_pictures():
    edits = {"[crop, jitter, make_grey]": "[]"}
    before, after = before_and_after("simclr", edits, "your encoder")
    settings = after["settings"]
    assert copies_of_an_orange_picture(before).shape[-1] == settings.size
    assert copies_of_an_orange_picture(after).shape[-1] == settings.stored_size > settings.size
