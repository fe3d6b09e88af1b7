"""The limits of the chapters' settings, and those of a reader's own."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pytest
import torch
from pydantic import Field

from replicate import probes
from replicate.cli import experiment_main
from replicate.datasets import Dataset, stl10_stand_in
from replicate.errors import InputError
from replicate.experiments import norb
from replicate.experiments.many_views import flow
from replicate.runs.chapters import chapters, experiment
from replicate.runs.lifecycle import open_run
from replicate.runs.parts import load_part
from replicate.runs.settings import changed, check_in_context, load_data, settings_and_data
from replicate.setups import maps, photographs
from replicate.setups.rooms import draw_rooms


def as_changes(text):
    return dict(option.split("=") for option in text.split())


def quick_settings(chapter, changes):
    defaults = load_part(chapter).settings["quick"]
    settings, _ = settings_and_data(defaults, changes, "quick")
    return settings


def partly_unlabelled(profile):
    """Return 500 labelled training photographs, 100 without labels, and 600 for testing."""
    dataset = stl10_stand_in()
    labels = np.where(np.arange(1200) < 100, -1, dataset["labels"])
    return replace(dataset, arrays=dataset.arrays | {"labels": labels})


def clips(profile, frames=10):
    """Return 18 training clips in 9 groups, and 6 test clips."""
    groups = np.arange(24) // 2
    arrays = {"labels": groups % 2, "groups": groups, "test": groups < 3}
    arrays["frames"] = np.zeros((24, frames, 6, 8, 3), np.uint8)
    return Dataset("clips", "stand-in", "", arrays)


def short_clips(profile):
    return clips(profile, frames=8)


UNLABELLED = f"dataset={__name__}:partly_unlabelled"
FLOW = "many_views.flow"
CLIPS = f"clip_dataset={__name__}:clips"
# The changes, how the message starts, and what it says is allowed.
REFUSALS = [
    ("springs", "train_each=15", "train_each cannot be 15", "from 16 to 400"),
    ("springs", "train_each=401", "train_each cannot be 401", "from 16 to 400"),
    ("springs", "held_out=validation", "train_each cannot be 400", "from 16 to 384"),
    ("springs", "test_each=15", "test_each cannot be '15'", "greater than or equal to 16"),
    ("springs", "edges=1", "edges cannot be '1'", "greater than or equal to 2"),
    ("springs", "ring_points=3", "ring_points cannot be '3'", "greater than or equal to 4"),
    ("mnist", "neighbours=800", "neighbours cannot be 800", "from 1 to 799"),
    ("mnist", "lle_neighbours=5000", "lle_neighbours cannot be 5000", "from 1 to 799"),
    ("mnist", "hessian_neighbours=5", "hessian_neighbours cannot be 5", "from 6 to 799"),
    ("mnist", "train_each=20", "even_lle_neighbours cannot be 60", "39, since train_each=20"),
    ("mnist", "dataset=norb", "dataset cannot be 'norb'", "lacks labels, test"),
    ("mnist", "dataset=stl10", "dataset cannot be 'stl10'", "grey images"),
    ("mnist", "network=norb", "network cannot be 'norb'", "shape (1, 32, 32)"),
    ("shifts", "neighbours=132", "neighbours cannot be 132", "from 1 to 131"),
    ("norb", "training_images=199", "training_images cannot be 199", "from 200 to 772"),
    ("norb", "training_images=773", "training_images cannot be 773", "from 200 to 772"),
    ("norb", "dataset=mnist", "dataset cannot be 'mnist'", "lacks instance"),
    ("norb", "network=mnist", "network cannot be 'mnist'", "shape (48, 48)"),
    ("infonce", "batch=1", "batch cannot be '1'", "greater than or equal to 2"),
    ("infonce", "batch=200", "memorised_pairs cannot be 256", "at least 400"),
    ("infonce", "fresh_samples=2047", "fresh_samples cannot be 2047", "at least 2048"),
    ("stl10", "batch=100000", "batch cannot be 100000", "from 2 to 600"),
    ("stl10", f"{UNLABELLED} batch=501", "batch cannot be 501", "from 2 to 500"),
    ("stl10", "size=20", "size cannot be '20'", "multiple of 16"),
    ("stl10", "stored_size=15", "stored_size cannot be '15'", "greater than or equal to 16"),
    ("stl10", "smallest_area=0", "smallest_area cannot be '0'", "above 0 and at most 1"),
    ("stl10", "smallest_area=1.1", "smallest_area cannot be '1.1'", "above 0 and at most 1"),
    ("stl10", "dataset=mnist", "dataset cannot be 'mnist'", "RGB images"),
    ("negatives", "costed_banks=1", "costed_banks cannot be ['1']", "greater than or equal to 2"),
    ("negatives", f"{UNLABELLED} batch=601", "batch cannot be 601", "from 2 to 600"),
    ("negatives", f"{UNLABELLED} unlabelled=7 batch=508", "batch cannot be 508", "from 2 to 507"),
    ("many_views", "room_height=50", "room_height cannot be '50'", "multiple of 24"),
    ("many_views", "room_crop=1000", "room_crop cannot be 1000", "from 16 to 44"),
    (
        "many_views",
        "room_jitter=40",
        "room_crop cannot be 32",
        "at most 8, since a crop and room_j",
    ),
    ("many_views", "room_crop=19", "room_crop cannot be 19", "multiple of 4"),
    ("many_views", "room_batch=97", "room_batch cannot be 97", "from 2 to 96"),
    ("many_views", "room_dataset=stl10", "room_dataset cannot be 'stl10'", "lacks depth"),
    (FLOW, "training_clips=4001", "training_clips cannot be 4001", "from 10 to 4000"),
    (FLOW, "test_clips=1001", "test_clips cannot be 1001", "from 10 to 1000"),
    (FLOW, "training_clips=20", "clip_batch cannot be 32", "from 2 to 20"),
    (FLOW, CLIPS, "clip_batch cannot be 32", "from 2 to 18"),
    (FLOW, f"{CLIPS} held_out=validation", "clip_batch cannot be 32", "from 2 to 12"),
    (FLOW, f"clip_dataset={__name__}:short_clips", "clip_dataset", "more than 8 frames"),
    (FLOW, "scenery=2", "scenery cannot be '2'", "from 0 to 1"),
    (FLOW, "folds=2", "folds cannot be 2", "do not have UCF-101's 25 groups"),
    (FLOW, "folds=5", "folds cannot be '5'", "from 1 to 4"),
    ("many_views", "local_layers=4", "local_layers cannot be 4", "the encoder has 3 layers"),
    ("stl10.labels", "label_counts=1,3", "label_counts cannot be", "must include 10"),
    ("stl10.labels", "label_counts=10,900", "label_counts cannot be", "a class has only about"),
    ("which_views", "stored_size=32", "stored_size cannot be '32'", "multiple of 48"),
    ("which_views", "distances=1,2,3,4,33", "distances cannot be (1, 2", "from 0 to 32"),
    ("which_views", "distances=1,1,1,1,2", "distances cannot be ['1', '1'", "only once"),
    ("which_views", "splits=L/ab,R/GB,G/RB,B/RG,RG/B", "splits cannot be", "choose from L/ab"),
    ("your_data", "frames=181", "flickering_frames cannot be 180", "at least frames=181"),
    ("your_data", "patch_step=129", "patch_step cannot be '129'", "from 1 to 128"),
    ("your_data", "copies=1", "copies cannot be '1'", "greater than or equal to 2"),
    ("simclr", "distortion=5", "distortion cannot be '5'", "from 0 to 1.25"),
    ("simclr", "clip_dataset=stl10", "clip_dataset cannot be 'stl10'", "needs frames"),
]


@pytest.mark.parametrize(("chapter", "changes", "start", "allowed"), REFUSALS)
def test_a_refusal_names_the_setting_its_value_and_what_is_allowed(
    chapter, changes, start, allowed
):
    with pytest.raises(InputError) as refusal:
        quick_settings(chapter, as_changes(changes))
    assert str(refusal.value).startswith(f"parameter {start}")
    assert allowed in str(refusal.value)


def test_the_commands_refuse_in_one_line_and_train_nothing(book, refused):
    arguments = ["mnist", "-p", "train_each=12"]
    for line in (refused("run", *arguments), refused(*arguments, entry=experiment_main)):
        assert "train_each cannot be 12: it must be from 16 to 400" in line
    assert not (book / "_build").exists()


def drawn_digits(run):
    return len(maps.draw(run, 0)[0].labels) // 2


def drawn_poses(run):
    return len(norb.draw(run, 0)[0].images)


def drawn_photographs(run):
    return len(photographs.draw(run).pretraining)


def drawn_rooms(run):
    return len(draw_rooms(run)[0].labels)


def drawn_clips(run):
    return len(flow.clips(run)[0].labels)


@pytest.mark.parametrize(
    ("chapter", "held_out", "name", "most", "drawn"),
    [
        ("springs", "test", "train_each", 400, drawn_digits),
        ("springs", "validation", "train_each", 384, drawn_digits),
        ("norb", "test", "training_images", 772, drawn_poses),
        ("stl10", "validation", "batch", 480, drawn_photographs),
        ("many_views", "validation", "room_batch", 76, drawn_rooms),
        (FLOW, "test", "clip_batch", 400, drawn_clips),
    ],
)
def test_the_largest_value_allowed_is_what_the_data_give(chapter, held_out, name, most, drawn):
    assert drawn(open_run(chapter, changes={"held_out": held_out, name: most})) == most
    with pytest.raises(InputError, match=f"{name} cannot be {most + 1}"):
        quick_settings(chapter, {"held_out": held_out, name: most + 1})


SMALLEST_DIGITS = "train_each=16 test_each=16 edges=2"
SMALLEST_PHOTOGRAPHS = "batch=2 width=1 stored_size=16 smallest_area=1"
AT_THE_LIMITS = {
    "springs": f"{SMALLEST_DIGITS} ring_points=4",
    "mnist": f"{SMALLEST_DIGITS} neighbours=31 even_lle_neighbours=31 hessian_neighbours=6 "
    "lle_neighbours=1 isomap_neighbours=1 eigenmaps_neighbours=31",
    "shifts": f"{SMALLEST_DIGITS} neighbours=31",
    "norb": "training_images=200 starts=1",
    "infonce": "batch=2 memorised_pairs=4 hidden=1 outputs=1",
    "stl10": SMALLEST_PHOTOGRAPHS,
    "negatives": f"{SMALLEST_PHOTOGRAPHS} costed_banks=2",
    "many_views": "width=1 room_height=24 room_crop=16 room_jitter=8 room_batch=2 "
    "narrower_dimensions=1 local_layers=1 one_view_layers=3",
    "many_views.transfer": "width=1 room_height=24 room_crop=20 room_jitter=4 room_batch=2 "
    "stored_size=16",
    FLOW: "width=1 clip_side=16 training_clips=10 test_clips=10 clip_batch=10 clip_distortion=1.25",
    "stl10.labels": f"{SMALLEST_PHOTOGRAPHS} label_counts=1,10",
    "which_views": "batch=2 width=1 distances=0,1,2,3,32",
    "your_data": "frames=4 flickering_frames=4 unseen_frames=1 patch_step=128 copies=2 scenes=1",
    "simclr": f"{SMALLEST_PHOTOGRAPHS} distortion=1.25",
    "collapse": f"{SMALLEST_PHOTOGRAPHS} distortion=1.25",
    "scale": f"{SMALLEST_PHOTOGRAPHS} probed=100 moco_momentum=0",
}


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize("chapter", sorted({*chapters(), *AT_THE_LIMITS}))
def test_a_chapter_runs_to_its_end_at_the_limits(chapter, monkeypatch):
    monkeypatch.setattr(probes, "INVERSE_PENALTIES", [0.01])  # for speed
    part = load_part(chapter)
    one_step = {name: 1 for name in vars(part.settings["quick"]) if name.endswith("steps")}
    run = open_run(chapter, changes={"seeds": 1} | one_step | as_changes(AT_THE_LIMITS[chapter]))
    measured = part.measure(run, 0)
    if part.measure_once:
        measured |= part.measure_once(run, 0)
    assert measured
    assert [name for name, value in measured.items() if not math.isfinite(value)] == []


@pytest.mark.parametrize("chapter", chapters())
def test_every_profile_is_within_the_fixed_limits_and_the_quick_one_within_all(chapter):
    profiles = experiment(chapter).SETTINGS
    for settings in profiles.values():
        assert changed(settings, vars(settings)) == settings
    assert quick_settings(chapter, {}) == profiles["quick"]


@pytest.mark.thorough
@pytest.mark.parametrize("held_out", ["test", "validation"])
@pytest.mark.parametrize("chapter", chapters())
def test_the_real_data_allow_the_real_profiles(chapter, held_out, real_file):
    real_file("mnist")
    for name in ("norb-airplanes", "stl10", "nyu-depth-v2", "ucf101-ten", "tiny-imagenet-200"):
        real_file(f"{name}.zip")
    for profile in ("cpu", "gpu"):
        settings = experiment(chapter).SETTINGS[profile]
        if hasattr(settings, "held_out"):
            settings = replace(settings, held_out=held_out)
        check_in_context(settings, load_data(settings, "cpu"))  # raises if they do not


def test_checking_a_network_draws_no_random_number():
    state = torch.get_rng_state()
    quick_settings("mnist", {})
    assert torch.get_rng_state().equal(state)


def test_replace_checks_nothing():
    settings = replace(experiment("stl10").SETTINGS["quick"], batch=1, size=5)
    assert (settings.batch, settings.size) == (1, 5)


@dataclass(frozen=True)
class OwnSettings:
    seeds: int = 1
    dataset: str = "mnist"
    batch: int = 8
    frames: int = 8
    flickering_frames: int = 8
    distortion: float = 0.5
    layers: Annotated[int, Field(ge=1, le=4)] = 2
    rate: int = 0.1  # sloppy, as are the next two
    decay: float = None
    network_of: torch.nn.Module = "mine"


def test_a_readers_setting_does_not_get_the_limits_of_ours_with_its_name():
    changes = as_changes("batch=1000000 frames=1 flickering_frames=0 distortion=9")
    settings, data = settings_and_data(OwnSettings(), changes, "quick")
    assert settings == OwnSettings(batch=1_000_000, frames=1, flickering_frames=0, distortion=9)
    assert list(data) == ["mnist"]


def test_a_readers_setting_gets_the_limits_that_its_annotation_states():
    with pytest.raises(InputError, match=r"layers cannot be '5': .* less than or equal to 4"):
        settings_and_data(OwnSettings(), {"layers": "5"}, "quick")


def two_real_clips(profile):
    frames = np.zeros((4, 10, 8, 8, 3), np.uint8)
    columns = {"labels": np.arange(4) % 2, "groups": np.arange(4), "test": np.arange(4) >= 2}
    return Dataset("clips", "stand-in", "", columns | {"frames": frames})


@pytest.mark.parametrize("name", ["training_clips", "test_clips", "scenery"])
def test_real_clips_are_split_unfilmed_and_refuse_a_setting_of_the_filming(name):
    real = {"clip_dataset": "test_settings:two_real_clips", "clip_batch": 2}
    train, test = flow.clips(open_run(FLOW, changes=real))
    assert len(train.labels) == len(test.labels) == 2
    with pytest.raises(InputError, match=f"{name} cannot be .* has real clips"):
        open_run(FLOW, changes=real | {name: 0.1 if name == "scenery" else 100})
