"""The installed package, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import pytest

from replicate.claims import CLAIMS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*pip, "--target", folder, root], check=True, capture_output=True)
    return folder


@pytest.fixture
def run(site, tmp_path):
    def run(*arguments, cwd=tmp_path, status=0):
        env = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True)
        assert done.returncode == status, done.stderr.decode()
        return done.stdout.decode()

    return run


def test_a_wheel_needs_no_clone(site, run, tmp_path):
    assert str(site) in run("-c", "import replicate.runs.sources as s; print(s.packaged_book())")
    command = site / "bin" / "replicate"
    rows = json.loads(run(command, "claims", "--json"))
    assert len(rows) == len(CLAIMS)
    assert rows[0]["measured"]
    assert not any(row["stale"] for row in rows)
    run(command, "assign", "--out", "course")
    assert (tmp_path / "course/student/springs.ipynb").is_file()
    run(command, "new", "mine")
    run(command, "run", "springs", "-p", "steps=5", "-p", "ring_steps=200", cwd=tmp_path / "mine")
    assert (tmp_path / "mine/_build/quick/notebooks/01_springs.ipynb").is_file()
    assert "--mirror" in run("data_scripts/fetch_norb.py", "--help", cwd=tmp_path / "mine")


def test_a_readers_chapter_is_treated_like_any_other(site, run, tmp_path):
    run(site / "bin/replicate", "new", "mine")
    book = tmp_path / "mine"
    replicate = partial(run, site / "bin/replicate", cwd=book)
    shutil.copytree(book / "example", book, dirs_exist_ok=True)
    module = book / "experiments/soft_push.py"

    def edit(old, new):
        assert old in module.read_text()
        module.write_text(module.read_text().replace(old, new))

    def finding():
        return json.loads(replicate("claims", "--json"))[-1]

    edit('"cpu": Settings()', '"cpu": Settings(5, "experiments.soft_push:small", 800, 200)')
    edit("import padded", "import padded\nfrom replicate.datasets import mnist_stand_in")
    edit("def draw(", "def small(profile): return mnist_stand_in()\ndef draw(")
    replicate("run", "12", "--profile", "cpu", "--publish")
    row = finding()
    assert (row["id"], row["verdict"], row["stale"]) == ("soft_push.digits", "replicated", None)
    assert "soft_push.digits: still replicated" in replicate("compare")
    replicate("book", "--profile", "cpu")
    pages = {p.stem: p.read_text() for p in (book / "_build/cpu/html").rglob("*.html")}
    assert "12_soft_push.html#a-map-of-unseen-digits" in pages["claims"]
    assert "12_soft_push.html" in pages["runs"] and "12_soft_push.html" in pages["11_simclr"]
    assert "<strong>replicated</strong>" in pages["12_soft_push"]

    edit("pull.mean() + 0.1 * push.mean()", "0 * pull.mean()")
    assert finding()["stale"] == "its code has changed"
    replicate("run", "soft_push", "--profile", "cpu", "--resume")
    assert "CHANGED from replicated" in replicate("compare", status=1)
