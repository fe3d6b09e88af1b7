import gzip

import fetch_for
import fetch_mnist
import fetch_norb
import numpy as np
import pytest
from official_files import DIGITS, offer_as, offer_mnist

from replicate.datasets import load_mnist, load_norb, mnist, norb

RANDOM = np.random.default_rng(0)
STEREO = RANDOM.integers(0, 256, (4, 2, 96, 96), dtype=np.uint8)


def download(file, mirrors=()):
    (path,) = file.obtain(mirrors)
    return path


def norb_matrix(array):
    magic = 0x1E3D4C55 if array.dtype == np.uint8 else 0x1E3D4C54
    sizes = [*array.shape, 1, 1][: max(3, array.ndim)]
    return gzip.compress(np.array([magic, array.ndim, *sizes], "<i4").tobytes() + array.tobytes())


@pytest.fixture
def mnist_mirror(mirror, monkeypatch):
    offer_mnist(mirror, monkeypatch)
    return mirror


@pytest.mark.parametrize(("fault", "attempts"), [("forbidden", 1), ("cut", 3), ("wrong", 1)])
def test_a_bad_mirror_gives_way_to_the_next(mirror, fault, attempts):
    file = mirror.offer("a.bin", bytes(range(200)), [fault, "good"])
    assert download(file).read_bytes() == bytes(range(200))
    assert mirror.requests == [f"/{fault}/a.bin"] * attempts + ["/good/a.bin"]


def test_a_busy_mirror_is_asked_again(mirror):
    assert download(mirror.offer("a.bin", b"content", ["busy"])).read_bytes() == b"content"
    assert mirror.requests == ["/busy/a.bin"] * 2


def test_when_all_fail_the_file_is_named_and_nothing_is_left(mirror, empty_data):
    file = mirror.offer("a.bin", bytes(range(200)), ["forbidden", "cut", "wrong"])
    with pytest.raises(ValueError, match=r"a\.bin.*403.*broke off.*wrong checksum"):
        download(file)
    assert [path for path in empty_data.rglob("*") if path.is_file()] == []


LARGE = RANDOM.bytes(2**20)


@pytest.mark.parametrize(("then", "spans"), [("good", [range(7 * 2**17, 2**20)]), ("whole", [])])
def test_a_broken_download_goes_on_where_it_stopped(mirror, then, spans):
    with pytest.raises(ValueError, match="the transfer broke off"):
        download(mirror.offer("a.bin", LARGE, ["cut"]))  # each attempt brings half of the rest
    mirror.spans.clear()
    path = download(mirror.offer("a.bin", LARGE, [then]))
    assert (path.read_bytes(), mirror.spans) == (LARGE, spans)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("kept", [b"other bytes", LARGE, LARGE + b"!"], ids=len)
def test_whatever_part_was_kept_the_file_comes_out_right(mirror, empty_data, kept):
    (empty_data / "downloads").mkdir()
    (empty_data / "downloads/a.bin.part").write_bytes(kept)
    assert download(mirror.offer("a.bin", LARGE)).read_bytes() == LARGE


@pytest.mark.parametrize("place", ["data/downloads", "data", "my downloads"])
def test_a_file_fetched_by_hand_is_checked_and_used(mirror, tmp_path, place):
    file = mirror.offer("a.bin", LARGE)
    path = tmp_path / place / "a.bin"
    path.parent.mkdir(exist_ok=True)
    folders = [str(path.parent)] if place == "my downloads" else []
    path.write_bytes(LARGE)
    assert download(file, folders) == path
    path.write_bytes(b"a login page")
    with pytest.raises(ValueError, match="wrong checksum: delete it"):
        download(file, folders)
    assert (path.read_bytes(), mirror.requests) == (b"a login page", [])


def test_a_mirror_that_is_no_folder_is_refused(mirror):
    with pytest.raises(ValueError, match="neither an address nor a folder"):
        download(mirror.offer("a.bin", LARGE), ["dowloads"])


def test_a_terminal_shows_progress(mirror, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    download(mirror.offer("a.bin", bytes(200)))
    assert "a.bin:   0%" in capsys.readouterr().err


def test_mnist_is_fetched_once_and_counts_as_official(mnist_mirror):
    assert fetch_mnist.main([]) == fetch_mnist.main([]) == 0
    assert len(mnist_mirror.requests) == 4
    digits = load_mnist()
    np.testing.assert_array_equal(digits["images"], DIGITS)
    assert digits["labels"][digits["test"]].tolist() == [7, 8, 9]
    assert digits.origin == "official"


def test_a_script_that_cannot_fetch_names_its_own_ways_out(mnist_mirror, refused):
    mnist_mirror.files.clear()
    line = refused(entry=fetch_mnist.main)
    assert "404): repeat the command to go on, try --mirror URL, or put the file in" in line


def test_fetching_for_a_chapter_runs_its_data_sets_script(mnist_mirror):
    assert fetch_for.main(["mnist"]) == 0
    np.testing.assert_array_equal(load_mnist()["images"], DIGITS)


def test_a_fault_in_a_script_keeps_its_traceback(mnist_mirror, monkeypatch):
    monkeypatch.setattr(mnist, "copy_unchanged", lambda downloads, target: int("a slip"))
    with pytest.raises(ValueError, match="a slip"):
        fetch_mnist.main([])


def test_a_file_replaced_since_is_a_copy_with_the_same_checksum(mnist_mirror, empty_data):
    fetch_mnist.main([])
    checksum = load_mnist().checksum
    path = empty_data / "mnist/train-images-idx3-ubyte.gz"
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()), 1))
    assert (load_mnist().origin, load_mnist().checksum) == ("compact copy", checksum)


def test_force_mends_damaged_data(mnist_mirror, empty_data, refused):
    fetch_mnist.main([])
    path = empty_data / "mnist/train-images-idx3-ubyte.gz"
    path.write_bytes(path.read_bytes()[:100])
    line = refused(entry=fetch_mnist.main)
    assert path.name in line
    assert "--force" in line
    assert fetch_mnist.main(["--force"]) == 0
    np.testing.assert_array_equal(load_mnist()["images"], DIGITS)


def test_norb_keeps_the_left_camera_of_three_airplanes_in_degrees(mirror, monkeypatch):
    categories = np.array([2, 1, 2, 2], "<i4")
    info = np.array([[3, 8, 34, 5], [0, 0, 0, 0], [5, 0, 0, 0], [0, 1, 2, 4]], "<i4")
    offer_as(norb, map(norb_matrix, [STEREO, categories, info]), mirror, monkeypatch)
    assert fetch_norb.main([]) == 0
    airplanes = load_norb()
    np.testing.assert_array_equal(airplanes["images"], STEREO[[3, 0], 0])
    columns = [
        airplanes[name].tolist() for name in ("instance", "azimuth", "elevation", "lighting")
    ]
    assert columns == [[0, 3], [20, 340], [35, 70], [4, 5]]
    assert airplanes.origin == "official"


def test_a_failed_conversion_keeps_the_data_that_were_there(
    mirror, monkeypatch, empty_data, refused
):
    (empty_data / "norb-airplanes.zip").write_text("mine")
    integers = [np.zeros(shape, "<i4") for shape in [(1, 2, 96, 96), (1,), (1, 4)]]
    offer_as(norb, map(norb_matrix, integers), mirror, monkeypatch)
    assert "magic number" in refused("--force", entry=fetch_norb.main)
    assert (empty_data / "norb-airplanes.zip").read_text() == "mine"


def test_the_official_norb_info_file_is_read(real_file):
    poses = norb.read_poses(real_file(f"official-samples/{norb.DOWNLOADS[2].name}"))
    assert len(poses) == 24_300
    assert sorted(set(poses.azimuth)) == list(range(0, 360, 20))
    assert sorted(set(poses.elevation)) == list(range(30, 75, 5))
