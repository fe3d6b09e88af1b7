import io
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

from replicate.datasets import load_mnist, load_norb, mnist_stand_in, norb_stand_in
from replicate.datasets.storage import load_stand_in

HEADER = "file_name,instance,azimuth,elevation,lighting\n"
TABLE = HEADER + "a.png,0,340,30,0\nb.png,0,0,35,1\n"


def write_zip(folder, table, size=96):
    with ZipFile(folder / "norb-airplanes.zip", "w") as archive:
        archive.writestr("metadata.csv", table)
        for shade, name in enumerate(["a.png", "b.png"]):
            picture = io.BytesIO()
            Image.new("L", (size, size), shade).save(picture, "PNG")
            archive.writestr(name, picture.getvalue())


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n") + "\r\n",
        TABLE + ",,,,\n",
        "lighting,file_name,instance,azimuth,elevation\n1,b.png,0,0,35\n0,a.png,0,340,30\n",
    ],
)
def test_the_table_reads_the_same_as_spreadsheets_save_it(empty_data, table):
    write_zip(empty_data, table)
    norb = load_norb()
    assert norb["azimuth"].tolist() == [0, 340]
    assert norb["images"][:, 0, 0].tolist() == [1, 0]
    assert norb.origin == "compact copy"
    assert isinstance(norb["images"], np.memmap)


@pytest.mark.parametrize(
    ("table", "size", "cause"),
    [
        (TABLE.replace("340", "34"), 96, "azimuth"),  # left in tens of degrees
        (TABLE.replace("lighting", "lamp"), 96, "lighting"),
        (TABLE.replace("b.png", "c.png"), 96, "c.png"),
        (TABLE + "a.png,0,340,30,0\n", 96, "twice"),
        (TABLE.replace(",", ";"), 96, "comma-separated"),
        (TABLE.replace("340", "inf"), 96, "inf"),
        (HEADER, 96, "no rows"),
        (TABLE, 48, "96x96"),
    ],
)
def test_damage_is_named(empty_data, table, size, cause):
    write_zip(empty_data, table, size)
    with pytest.raises(ValueError, match=rf"damaged.*{cause}.*fetch_norb\.py --force"):
        load_norb()


def test_the_cache_follows_the_file(empty_data):
    write_zip(empty_data, TABLE)
    before = load_norb().checksum
    write_zip(empty_data, TABLE.replace("340", "320"))
    assert load_norb()["azimuth"].tolist() == [0, 320]
    assert load_norb().checksum != before


def test_stand_ins_need_no_files_and_say_what_they_are(empty_data):
    digits, airplanes = mnist_stand_in(), norb_stand_in()
    assert digits["images"].shape == (5000, 28, 28)
    assert np.bincount(airplanes["instance"]).tolist() == [972, 0, 972, 972]
    assert digits.origin == airplanes.origin == "stand-in"


def test_real_mnist(real_file):
    real_file("mnist")
    mnist = load_mnist()
    assert mnist["images"].shape == (70_000, 28, 28)
    assert mnist["labels"][:5].tolist() == [5, 0, 4, 1, 9]
    assert np.bincount(mnist["labels"][mnist["test"]])[[4, 9]].tolist() == [982, 1009]


def test_real_norb_at_340_degrees_looks_like_its_neighbour_at_0(real_file):
    real_file("norb-airplanes.zip")
    views = load_norb()["images"][:972].reshape(18, -1).astype(float)
    distance = np.linalg.norm(views - views[0], axis=1)
    assert set(distance.argsort()[1:3]) == {1, 17}


def test_a_decoded_cache_with_its_middle_zeroed_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("REPLICATE_CACHE", str(tmp_path))

    def ones():
        return {"images": np.ones(10_000)}

    load_stand_in("ones", ones)
    (path,) = tmp_path.glob("decoded/*")
    content = path.read_bytes()
    path.write_bytes(content[:40_000] + bytes(512) + content[40_512:])
    with pytest.raises(ValueError, match="is damaged: delete it"):
        load_stand_in("ones", ones)
