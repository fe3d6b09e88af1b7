"""Tiny ImageNet's reader and script, on small archives of the official layout."""

import io
from dataclasses import replace
from zipfile import ZipFile

import fetch_tiny_imagenet
import numpy as np
import pytest
from PIL import Image

from replicate.datasets import load_tiny_imagenet, tiny_imagenet
from replicate.datasets.photographs import split_images
from replicate.errors import InputError
from replicate.records import read_record
from replicate.runs.editions import Edition

IDS = ["n04", "n01", "n03", "n02"]  # in no order, as in the official list
SHADES = {"n01": 10, "n02": 60, "n03": 110, "n04": 160}


def jpeg(shade, mode="RGB", side=64):
    file = io.BytesIO()
    Image.new("L", (side, side), shade).convert(mode).save(file, "JPEG")
    return file.getvalue()


def members(ids=IDS):
    """Return the archive's files, with the pictures of these classes and the lists of all."""
    files = {"wnids.txt": "\n".join(IDS) + "\n", "val/val_annotations.txt": ""}
    for number, wordnet_id in enumerate(IDS):
        files["val/val_annotations.txt"] += f"val_{number}.JPEG\t{wordnet_id}\t0\t32\t44\t62\n"
        if wordnet_id in ids:
            shade = SHADES[wordnet_id]
            files[f"val/images/val_{number}.JPEG"] = jpeg(shade + 40)
            files[f"train/{wordnet_id}/images/{wordnet_id}_1.JPEG"] = jpeg(shade + 20, "L")
            files[f"train/{wordnet_id}/images/{wordnet_id}_0.JPEG"] = jpeg(shade)
    return files


def archive(files):
    file = io.BytesIO()
    with ZipFile(file, "w") as zipped:
        for name, content in files.items():
            zipped.writestr(f"tiny-imagenet-200/{name}", content)
    return file.getvalue()


@pytest.fixture
def few_of_each_class(monkeypatch):
    monkeypatch.setattr(tiny_imagenet, "EACH_CLASS", {"train": 2, "val": 1})


@pytest.fixture
def load(empty_data, few_of_each_class):
    def from_files(files):
        (empty_data / tiny_imagenet.FILE).write_bytes(archive(files))
        return load_tiny_imagenet()

    return from_files


def test_it_reads_every_second_class_and_makes_grey_pictures_rgb(load):
    dataset = load(members())
    assert dataset["images"].shape == (6, 64, 64, 3)
    assert dataset["images"].mean(axis=(1, 2, 3)).tolist() == [10, 30, 50, 110, 130, 150]
    assert dataset["labels"].tolist() == [0, 0, 0, 1, 1, 1]
    assert dataset["test"].tolist() == [False, False, True] * 2


def test_a_copy_of_those_classes_in_any_order_gives_the_whole_archives_pixels(load):
    half = dict(reversed(members(["n01", "n03"]).items()))
    assert load(half).checksum == load(members()).checksum


def test_lists_that_were_saved_on_windows_give_the_same(load):
    files = members()
    for name in ("wnids.txt", "val/val_annotations.txt"):
        files[name] = "\ufeff" + files[name].replace("\n", "\r\n")
    assert load(files).checksum == load(members()).checksum


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train/n03/images/n03_1.JPEG", None, r"n03_1\.JPEG"),
        ("train/n03/images/n03_1.JPEG", jpeg(0, side=32), r"n03_1\.JPEG is not 64x64"),
        ("train/n03/images/n03_1.JPEG", b"no picture", r"n03_1\.JPEG"),
        ("wnids.txt", "", "names no class"),
        ("val/val_annotations.txt", "val_1.JPEG\tn01\n", "0 pictures of n03"),
    ],
    ids=["missing", "small", "damaged", "no classes", "short list"],
)
def test_an_incomplete_archive_is_refused_with_the_cause(load, name, content, message):
    files = members() | {name: content}
    with pytest.raises(InputError, match=f"{message}.*fetch_tiny_imagenet.py --force"):
        load({name: content for name, content in files.items() if content is not None})


def test_the_script_fetches_the_archive_and_force_replaces_a_damaged_one(
    mirror, empty_data, few_of_each_class, monkeypatch
):
    offered = mirror.offer(tiny_imagenet.FILE, archive(members()))
    download = replace(tiny_imagenet.ARCHIVE, sha256=offered.sha256, mirrors=offered.mirrors)
    monkeypatch.setattr(tiny_imagenet, "ARCHIVE", download)
    (empty_data / tiny_imagenet.FILE).write_bytes(b"cut short")
    assert fetch_tiny_imagenet.main([]) == 2
    assert fetch_tiny_imagenet.main(["--force"]) == 0
    assert load_tiny_imagenet().origin == "official"


def test_a_probe_gets_some_of_the_pictures_that_pretraining_has_and_a_pilot_sees_no_val(load):
    dataset = load(members())
    split = split_images(dataset, 64, "test", probed=3)
    assert (len(split.pretraining), len(split.train.images), len(split.test.images)) == (4, 3, 2)
    np.testing.assert_array_equal(split.train.images, split.pretraining[:3])
    pilot = split_images(dataset, 64, "validation")
    shades = np.concatenate([pilot.pretraining, pilot.test.images]).mean(axis=(1, 2, 3))
    assert sorted(shades) == [10, 30, 110, 130]


def test_the_real_archive_gives_the_published_pictures(real_file, root):
    real_file(tiny_imagenet.FILE)
    dataset = load_tiny_imagenet()
    assert np.bincount(dataset["labels"][~dataset["test"]]).tolist() == [500] * 100
    assert np.bincount(dataset["labels"][dataset["test"]]).tolist() == [50] * 100
    published = read_record(Edition(root).record("scale"))
    assert dataset.checksum == published.data["tiny_imagenet"].checksum
