"""On the quick profile, each chapter as it is written shows its lesson, and so does each edit.

The scores are read from the tables that the reader sees. Those in per cent stay in per cent.
"""

import math
from functools import cache

import numpy as np
import pytest
from chapter_cells import cells_of, run_quick

from replicate.datasets.factors import SUBSETS
from replicate.experiments import your_data
from replicate.experiments.norb import read_out_r2
from replicate.metrics import rms_radius

pytestmark = pytest.mark.slow
thorough = pytest.mark.thorough

PUSH = "return (margin - distance).clamp(min=0) ** 2 / 2"
AUGMENTATIONS = "[crop, jitter, make_grey]"
BRIEF_ROOMS = {"room_steps": 1, "probe_steps": 1}  # where only the factors are judged
OBJECTIVE = "the paper's objective"
ONLY_OBJECTIVE = {"min(500, settings.steps)": "1"}  # cuts chapter 2's other two trainings short

as_written = cache(run_quick)


def before_and_after(chapter, edits):
    return as_written(chapter), run_quick(chapter, edits)


@thorough
def test_both_springs_lower_the_energy_of_unseen_digits_and_attraction_alone_collapses():
    chapter = as_written("springs")
    energy = chapter.scores("Energy")
    radius = chapter.scores("Radius")
    assert energy["both springs"] < energy["untrained"] / 5
    assert radius["attraction only"] < radius["untrained"] / 5


def test_both_maps_from_edges_beat_the_untrained_network_and_most_random_batches_pull_nothing():
    chapter = as_written("mnist")
    accuracy = chapter.scores("Accuracy")
    slant = chapter.scores("Slant R²")
    for name in ("the simple loss", OBJECTIVE):
        assert accuracy[name] > accuracy["untrained"] + 0.05
        assert slant[name] > slant["untrained"] + 0.2
    assert 0 < chapter.names["batches_with_a_pull"] < 500  # of 1,000


def test_the_pixel_graph_keeps_the_shift_and_the_prior_graph_the_digit():
    chapter = as_written("shifts")
    shift = chapter.scores("Shift accuracy")
    digit = chapter.scores("Digit accuracy")
    assert shift["pixel graph"] > shift["untrained"] + 0.1
    assert shift["prior graph"] < shift["untrained"] - 0.1
    assert digit["prior graph"] > digit["untrained"] + 0.1


def test_the_cylinder_gives_both_angles_and_the_untrained_network_does_not():
    chapter = as_written("norb")
    error = chapter.scores("Azimuth error")
    r2 = chapter.scores("Elevation R²")
    assert error["yours"] < error["untrained"] / 2
    assert r2["yours"] > r2["untrained"] + 0.3


def test_plain_lle_keeps_the_brightness_and_tuned_lle_reads_the_graph_alone():
    names = as_written("norb").names
    train = names["train"]
    assert read_out_r2(names["plain_points"], train.brightness) > 0.5
    assert read_out_r2(names["plain_points"], train.elevation) < 0.5
    for points in names["tuned_points"].values():
        assert read_out_r2(points, train.brightness) < 0.1
        assert read_out_r2(points, train.elevation) > 0.5


def test_the_brightness_is_cheap_for_plain_lle_and_dear_with_equal_weights():
    plain, _, equal = as_written("norb").names["costs"]
    _, brightness, elevation = plain
    assert brightness < elevation / 10
    _, brightness, elevation = equal
    assert brightness > 10 * elevation
    assert brightness == pytest.approx(1, abs=0.2)  # an average over lightings says nothing of it


def test_the_critic_finds_most_of_the_oracles_bound_and_a_memoriser_finds_none():
    chapter = as_written("infonce")
    bound = chapter.scores("Bound (nats)")
    assert bound["untrained"] + 3 < bound["yours"] < bound["oracle"]
    assert chapter.names["fresh"] < 0 < chapter.names["seen"]


def test_cmc_beats_its_untrained_encoders_and_takes_the_shortcut_of_the_bars():
    chapter = as_written("stl10")
    probe = chapter.scores("Probe")
    assert probe["yours"] > probe["untrained"] + 10
    best_matches = chapter.names["others"][:, 0]
    assert np.isin(best_matches, chapter.names["darkest"]).mean() > 0.3  # chance is 0.1


def last_loss(losses):
    return np.mean(losses[-10:])


def banks_softmax(chapter):
    """Return the losses of chapter 7's softmax, and its last cosine of embedding and entry."""
    return chapter.names["losses"]["softmax"], chapter.names["memories"]["softmax"][-1]


def test_both_losses_on_a_bank_beat_the_untrained_encoders():
    chapter = as_written("negatives")
    probe = chapter.scores("Probe")
    assert min(probe["softmax"], probe["NCE"]) > probe["untrained"] + 5
    losses, _ = banks_softmax(chapter)
    guessing = 2 * math.log(chapter.names["negatives"] + 1)
    assert last_loss(losses) < guessing - 0.3


@thorough
def test_four_views_teach_lightness_to_segment():
    mean_iou = as_written("many_views").scores("mIoU")
    assert mean_iou["yours"] > mean_iou["untrained"] + 5


@thorough
def test_own_views_beat_their_control_and_the_splits_that_share_less_gain_more():
    chapter = as_written("which_views")
    bounds = chapter.scores("Bound (nats)")
    trained = chapter.scores("Probe")
    untrained = chapter.scores("Untrained probe")
    gains = {name: trained[name] - untrained[name] for name in trained}
    assert gains["yours"] > 5
    assert bounds["L/ab"] < bounds["R/GB"]
    assert gains["L/ab"] > max(0, gains["R/GB"] + 5)


@thorough
def test_the_fits_to_a_film_and_to_reliefs_beat_their_controls(capsys):
    chapter = run_quick("your_data")
    bound = chapter.names["cmc"].report_.figures["bound"]
    assert bound["trained"] > max(bound["untrained"], bound["CCA"]) + 0.5
    ranks = chapter.names["ranks"]
    assert np.mean(ranks <= 10) > 5 * 10 / len(ranks)
    printed = capsys.readouterr().out  # the film's model is gone by now, but not its report
    (row,) = [line for line in printed.splitlines() if line.startswith("closeness")]
    _, trained, untrained, _ = row.split()
    assert float(trained) > float(untrained) + 0.05
    assert "warning" not in printed

    seen, unseen = your_data.draw_films(chapter.names["run"], seed=0, flicker=True)
    errors = {}
    for prior, model in your_data.film_maps(chapter.names["run"], seed=0, flicker=True).items():
        points = model.transform(seen.frames)
        errors[prior] = your_data.heading_error(
            points, seen, model.transform(unseen.frames), unseen
        )
    assert errors["order"] < errors["nearest"] / 3


def test_simclr_beats_its_untrained_encoder():
    probe = as_written("simclr").scores("Probe")
    assert probe["yours"] > probe["untrained"] + 10


@thorough
def test_the_authors_recipe_and_moco_beat_the_untrained_encoders():
    probe = as_written("scale").scores("Probe")
    assert min(probe["bank"], probe["MoCo"]) > probe["untrained"] + 10


@thorough
def test_the_pull_alone_collapses_and_both_remedies_prevent_that():
    chapter = as_written("collapse")
    uniformity = chapter.scores("Uniformity")
    assert (
        max(uniformity["SimSiam"], uniformity["VICReg"]) < -0.3 < -0.05 < uniformity["pull alone"]
    )
    probe = chapter.scores("Probe")
    assert probe["SimSiam"] > probe["pull alone"] + 10
    assert probe["VICReg"] > probe["untrained"] + 10


@thorough
def test_a_push_that_never_stops_gives_a_larger_ring():
    before, after = before_and_after("springs", {PUSH: "return margin * (-distance).exp()"})
    radius = rms_radius(before.names["path"][-1].numpy())
    assert rms_radius(after.names["path"][-1].numpy()) > 1.5 * radius


@thorough
def test_no_push_collapses_the_map():
    before, after = before_and_after("springs", {PUSH: "return 0 * distance"})
    assert after.scores("Radius")["both springs"] < before.scores("Radius")["both springs"] / 100


@thorough
def test_zeros_and_ones_hardly_mix_and_three_digits_are_confused():
    def accuracy(digits):
        edits = ONLY_OBJECTIVE | {"digits = (4, 9)": f"digits = {digits}"}
        return run_quick("mnist", edits).scores("Accuracy")[OBJECTIVE]

    usual = as_written("mnist").scores("Accuracy")[OBJECTIVE]
    assert accuracy((0, 1)) > max(usual, accuracy((3, 5, 8))) + 0.1


@thorough
def test_another_layer_gives_much_the_same_scores():
    last = "nn.Linear(30, 2),"
    edits = ONLY_OBJECTIVE | {last: f"nn.Linear(30, 30), nn.Tanh(), {last}"}
    before, after = before_and_after("mnist", edits)
    for column in ("Accuracy", "Slant R²"):
        expected = before.scores(column)[OBJECTIVE]
        assert after.scores(column)[OBJECTIVE] == pytest.approx(expected, abs=0.1)


@thorough
def test_ten_times_the_margin_gives_about_ten_times_the_map():
    edits = ONLY_OBJECTIVE | {"= settings.margin": "= 10 * settings.margin"}
    before, after = before_and_after("mnist", edits)
    assert 5 < rms_radius(after.names["points"]) / rms_radius(before.names["points"]) < 20


@thorough
def test_with_rotations_the_prior_graph_ignores_the_angle_and_the_clusters_run_together():
    rotate = "ndimage.rotate(images, amount, axes=(2, 3), reshape=False, order=1)"
    edits = {
        "ndimage.shift(images, (0, 0, 0, amount), order=1)": rotate,
        "-6, -3, 0, 3, 6": "-40, -20, 0, 20, 40",
    }
    before, after = before_and_after("shifts", edits)
    angle = after.scores("Shift accuracy")
    assert angle["prior graph"] < 0.3  # chance is 0.2
    assert angle["pixel graph"] < before.scores("Shift accuracy")["pixel graph"] - 0.1


@thorough
def test_without_edges_between_copies_the_shift_can_be_read_again():
    edits = {"np.ones((len(amounts), len(amounts)))": "np.eye(len(amounts))"}
    before, after = before_and_after("shifts", edits)
    usual = before.scores("Shift accuracy")["prior graph"]
    assert after.scores("Shift accuracy")["prior graph"] > usual + 0.3


@thorough
def test_without_elevation_edges_the_tower_is_taller():
    before, after = before_and_after("norb", {"tilt <= 5": "tilt == 0"})
    assert rms_radius(after.names["points"]) > 1.2 * rms_radius(before.names["points"])


@thorough
def test_two_dimensions_confuse_the_azimuths():
    before, after = before_and_after("norb", {"nn.Linear(20, 3)": "nn.Linear(20, 2)"})
    assert after.scores("Azimuth error")["yours"] > before.scores("Azimuth error")["yours"] + 2


@thorough
def test_a_cosine_critic_at_a_temperature_of_one_stays_under_two_nats():
    edits = {"return z1 @ z2.T": "return cosine_scores(z1, z2, 1)"}
    before, after = before_and_after("infonce", edits)
    assert after.scores("Bound (nats)")["yours"] < 2 < before.scores("Bound (nats)")["yours"]


@thorough
def test_a_large_truth_takes_both_critics_to_the_ceiling():
    before, after = before_and_after("infonce", {"true_nats = 6": "true_nats = 20"})
    ceiling = after.scores("Ceiling")["yours"]
    for critic in ("yours", "oracle"):
        assert before.scores("Bound (nats)")[critic] < ceiling - 1
        assert after.scores("Bound (nats)")[critic] > ceiling - 0.5


@thorough
def test_red_against_green_and_blue_gives_a_lower_loss_and_a_worse_probe():
    edits = {
        "[(lab[:, :1] - 50) / 25, lab[:, 1:] / 15]": "[4 * rgb[:, :1] - 2, 4 * rgb[:, 1:] - 2]"
    }
    before, after = before_and_after("stl10", edits)
    assert last_loss(after.names["losses"]) < last_loss(before.names["losses"]) - 0.2
    assert after.scores("Probe")["yours"] < before.scores("Probe")["yours"] - 10


@thorough
def test_at_a_temperature_of_one_the_loss_ends_nearer_to_guessing():
    before, after = before_and_after("stl10", {"= settings.temperature": "= 1"})
    guessing = 2 * math.log(after.names["settings"].batch)
    assert last_loss(before.names["losses"]) + 0.1 < last_loss(after.names["losses"]) < guessing


@thorough
def test_average_pooling_gives_a_worse_probe():
    before, after = before_and_after("stl10", {"nn.MaxPool2d(2)": "nn.AvgPool2d(2)"})
    assert after.scores("Probe")["yours"] < before.scores("Probe")["yours"] - 2


@thorough
def test_a_high_momentum_gives_a_cosine_near_zero_a_high_loss_and_a_poor_probe():
    before, after = before_and_after("negatives", {"momentum = 0.5": "momentum = 0.99"})
    usual_losses, usual_cosine = banks_softmax(before)
    losses, cosine = banks_softmax(after)
    assert cosine < 0.1 < 0.3 < usual_cosine
    assert last_loss(losses) > last_loss(usual_losses) + 0.3
    assert after.scores("Probe")["softmax"] < before.scores("Probe")["softmax"] - 2


@thorough
def test_one_negative_starts_at_a_far_lower_loss():
    before, after = before_and_after("negatives", {"negatives = 256": "negatives = 1"})
    usual_losses, _ = banks_softmax(before)
    losses, _ = banks_softmax(after)
    assert losses[0] < usual_losses[0] / 4


@thorough
def test_a_chain_drops_what_the_first_and_third_views_alone_share():
    edits = {"graphs = {": 'graphs = {"chain": [(0, 1), (1, 2), (2, 3)],'}
    kept = run_quick("many_views", edits, BRIEF_ROOMS).names["kept"]
    factor = SUBSETS.index((0, 2))
    assert kept["chain"][factor] < kept["core view"][factor] - 0.1


@thorough
def test_a_dropped_view_loses_what_it_shared_with_one_other():
    usual = as_written("many_views").names["kept"]["core view"]
    kept = run_quick("many_views", {"[0, 1, 2, 3]": "[0, 1, 3]"}, BRIEF_ROOMS).names["kept"]
    assert kept["core view"][SUBSETS.index((2,))] < 0.01
    factor = SUBSETS.index((0, 2))
    assert kept["core view"][factor] < usual[factor] - 0.1


def bound_of_views(views):
    """Return the bound of chapter 9's own views, if ``my_views`` returns these."""
    names = as_written("which_views").names.copy()
    (definition,) = [cell for cell in cells_of("which_views") if "def my_views" in cell.source]
    exec(definition.source.replace("[outlines, colours]", views), names)
    return names["try_views"](names["my_views"])["bound"].nats


@thorough
def test_two_copies_share_more_and_unrelated_pictures_nothing():
    usual = as_written("which_views").scores("Bound (nats)")
    assert bound_of_views("[rgb, rgb]") > usual["yours"] + 0.2
    assert bound_of_views("[rgb, rgb.roll(1, dims=0)]") < 0.05 < usual["L/ab"]


@thorough
def test_crops_alone_give_a_lower_loss_and_a_worse_probe():
    before, after = before_and_after("simclr", {AUGMENTATIONS: "[crop]"})
    assert last_loss(after.names["losses"]) < last_loss(before.names["losses"]) - 0.2
    assert after.scores("Probe")["yours"] < before.scores("Probe")["yours"] - 2


@thorough
def test_without_augmentations_the_loss_falls_far_and_most_of_the_gain_is_lost():
    before, after = before_and_after("simclr", {AUGMENTATIONS: "[]"})
    assert last_loss(after.names["losses"]) < last_loss(before.names["losses"]) / 2
    usual = before.scores("Probe")
    probe = after.scores("Probe")
    assert probe["yours"] - probe["untrained"] < (usual["yours"] - usual["untrained"]) / 2
