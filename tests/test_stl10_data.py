import io
import json
import tarfile
import tracemalloc

import fetch_stl10
import numpy as np
import pytest
from official_files import stl10_parquet

from replicate.datasets import load_stl10, stl10
from replicate.datasets.image_zip import png
from replicate.datasets.photographs import split_images
from replicate.errors import InputError
from replicate.folders import data_folder
from replicate.runs.settings import named

IMAGES = np.random.default_rng(0).integers(0, 256, (20, 96, 96, 3), dtype=np.uint8)
PICTURES = [png(image) for image in IMAGES]
LABELS = [3, 9, 0, 5, 1, 8, 2, 7, 4, 6]


def convert(downloads):
    stl10.convert(downloads, data_folder() / stl10.FILE)


def write_archive(path, train, train_labels, unlabelled):
    parts = {"test_X": train[: 3 * 96 * 96], "train_X": train, "unlabeled_X": unlabelled}
    parts |= {"train_y": train_labels, "test_y": bytes([10])}
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, content in parts.items():
            member = tarfile.TarInfo(f"stl10_binary/{name}.bin")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


@pytest.fixture
def both(mirror, monkeypatch, tmp_path):
    """Serve a Parquet copy of 20 images, and an archive of 2 labelled and 3 unlabelled ones."""
    picture = bytes(3 * 96 * 96)
    path = write_archive(tmp_path / "a.tar.gz", picture, bytes([1]), picture * 3)
    monkeypatch.setattr(stl10, "ARCHIVE", mirror.offer(path.name, path.read_bytes()))
    train = mirror.offer("train.parquet", stl10_parquet(PICTURES[:10], LABELS))
    test = mirror.offer("test.parquet", stl10_parquet(PICTURES[10:], LABELS))
    monkeypatch.setattr(stl10, "PARQUET", [train, test])
    monkeypatch.setattr(stl10, "EACH_CLASS", {"train": 1, "test": 1})
    return mirror


def test_the_small_copy_comes_first_in_the_official_order_and_is_not_called_official(
    both, empty_data
):
    photographs = load_stl10()
    np.testing.assert_array_equal(photographs["images"][~photographs["test"]], IMAGES[:10])
    np.testing.assert_array_equal(photographs["images"][photographs["test"]], IMAGES[10:])
    assert photographs["labels"].tolist() == LABELS + LABELS
    assert both.requests == ["/good/train.parquet", "/good/test.parquet"]
    assert photographs.origin == "compact copy"
    entry = json.loads((empty_data / "origin.json").read_text())["files"][stl10.FILE]
    assert (list(entry["from"]), entry["official"]) == (["train.parquet", "test.parquet"], False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "404"),
        (b"<html>Please log in</html>", "Parquet"),
        (stl10_parquet(PICTURES, LABELS + LABELS), "1 images of each class"),
        (stl10_parquet(PICTURES, [0, *LABELS[1:]]), "1 images of each class"),
        (stl10_parquet(PICTURES, LABELS, classes=stl10.CLASSES[::-1]), "its classes are not"),
        (stl10_parquet(PICTURES, LABELS, name="1{}.png"), "not numbered from 0"),
        (stl10_parquet([png(IMAGES[0, :32])] * 10, LABELS), "not 96x96"),
        (stl10_parquet([PICTURES[0][:2000]] * 10, LABELS), "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_copy_that_is_not_as_expected_gives_way_to_the_official_archive(
    both, empty_data, capsys, content, cause
):
    if content is None:
        del both.files["test.parquet"]
    else:  # with its own checksum, so that it gets as far as the check of its contents
        stl10.PARQUET[1] = both.offer("test.parquet", content)
    photographs = load_stl10()
    assert (photographs.origin, len(photographs["images"])) == ("official", 2)
    fallback = capsys.readouterr().out.splitlines()[-1]
    assert cause in fallback
    assert "Downloading STL-10's official archive, about" in fallback
    assert not (empty_data / "downloads/test.parquet").exists()


def test_a_well_formed_copy_with_other_pictures_gives_way_to_the_official_archive(both, capsys):
    both.files["test.parquet"] = both.files["train.parquet"]
    assert load_stl10().origin == "official"
    assert "wrong checksum" in capsys.readouterr().out


def test_a_wrong_copy_that_the_user_put_there_is_named_and_not_deleted(both, empty_data):
    (empty_data / "test.parquet").write_text("mine")
    with pytest.raises(InputError, match=r"test\.parquet has the wrong checksum"):
        load_stl10()
    assert (empty_data / "test.parquet").read_text() == "mine"


def test_an_archive_that_was_fetched_by_hand_spares_the_small_copy(both, empty_data):
    (empty_data / "a.tar.gz").write_bytes(both.files["a.tar.gz"])
    assert (load_stl10().origin, both.requests) == ("official", [])


def test_the_gpu_profile_fetches_a_missing_copy_whole(both):
    assert len(named("dataset", "stl10")("gpu")["images"]) == 5
    assert both.requests == ["/good/a.tar.gz"]


def test_asking_for_unlabelled_images_replaces_the_small_copy(both):
    assert len(load_stl10()["images"]) == 20
    everything = load_stl10(unlabelled=True)
    assert (everything.origin, everything["labels"].tolist()) == ("official", [9, 0, -1, -1, -1])


def test_the_archive_is_fetched_and_read_column_by_column(mirror, monkeypatch, tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (5, 96, 96, 3), dtype=np.uint8)
    stored = images.transpose(0, 3, 2, 1)
    path = write_archive(
        tmp_path / "a.tar.gz", stored[:2].tobytes(), bytes([1, 3]), stored[2:].tobytes()
    )
    monkeypatch.setattr(stl10, "ARCHIVE", mirror.offer(path.name, path.read_bytes()))
    assert fetch_stl10.main([]) == 0
    everything = load_stl10(unlabelled=True)
    np.testing.assert_array_equal(everything["images"], images[[0, 0, 1, 2, 3, 4]])
    assert everything["labels"].tolist() == [9, 0, 2, -1, -1, -1]
    assert load_stl10()["test"].tolist() == [True, False, False]
    assert everything.origin == "official"


def test_unlabelled_images_are_converted_only_once_they_are_wanted(both):
    del both.files["train.parquet"]
    for options, count in [(["--labelled-only"], 2), ([], 5), (["--labelled-only"], 5)]:
        assert fetch_stl10.main(options) == 0
        assert len(named("dataset", "stl10")("gpu")["images"]) == count
    assert both.requests.count("/good/a.tar.gz") == 1
    sizes = [len(split_images(load_stl10(True), 16, "test", n).pretraining) for n in (0, 2, None)]
    assert sizes == [1, 3, 4]


def test_someone_elses_copy_without_them_is_left_alone(both, tmp_path):
    convert([write_archive(tmp_path / "a.tar.gz", bytes(3 * 96 * 96), bytes([1]), b"")])
    assert fetch_stl10.main([]) == 0
    assert load_stl10().origin == "compact copy"


def test_conversion_holds_few_pictures_in_memory(empty_data, tmp_path):
    picture = bytes(3 * 96 * 96)
    path = write_archive(tmp_path / "a.tar.gz", picture, bytes([1]), picture * 1500)
    tracemalloc.start()
    convert([path])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(picture) * 1500 / 4


def test_a_copy_without_unlabelled_images_says_so(empty_data, tmp_path):
    convert([write_archive(tmp_path / "a.tar.gz", bytes(3 * 96 * 96), bytes([1]), b"")])
    with pytest.raises(ValueError, match=r"no unlabeled images.*fetch_stl10\.py --force"):
        load_stl10(unlabelled=True)


def test_the_first_official_images_equal_the_copys(real_file, tmp_path, monkeypatch):
    real_file("stl10.zip")
    copy = load_stl10()
    samples = [
        real_file(f"official-samples/stl10-train_{x}.first10.bin").read_bytes() for x in "Xy"
    ]
    monkeypatch.setenv("REPLICATE_DATA", str(tmp_path))
    convert([write_archive(tmp_path / "a.tar.gz", *samples, b"")])
    official = load_stl10()
    first = np.flatnonzero(~copy["test"])[:10]
    assert official["labels"][1:].tolist() == copy["labels"][first].tolist()
    assert np.abs(official["images"][1:] - copy["images"][first].astype(float)).mean() < 5  # JPEG
