"""The installed package, away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from zipfile import ZipFile

import forked
import pytest
from test_own_chapters import add_momentum_chapter

from replicate.claims import CLAIMS
from replicate.records import read_record
from replicate.runs.chapters import chapters

pytestmark = pytest.mark.slow


def installed(source, folder):
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    subprocess.run(
        [*pip, "--no-index", "--target", folder, source], check=True, capture_output=True
    )
    return folder


@pytest.fixture(scope="module")
def site(root, tmp_path_factory):
    return installed(root, tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def course(site, tmp_path_factory):
    """What the installed package hands out."""
    folder = tmp_path_factory.mktemp("course")
    command = [sys.executable, site / "bin/replicate", "assign", "--wheel", "--out", "."]
    subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    return folder


@pytest.fixture
def run(site, tmp_path):
    def run(*arguments, cwd=tmp_path, status=0, site=site):
        return forked.python(site, *arguments, cwd=cwd, status=status)

    return run


def test_a_wheel_needs_no_clone(site, run, tmp_path):
    assert str(site) in run("-c", "from replicate import folders; print(folders.packaged_book())")
    command = site / "bin" / "replicate"
    rows = json.loads(run(command, "claims", "--json"))
    assert len(rows) == len(CLAIMS)
    assert rows[0]["measured"]
    assert not any(row["stale"] for row in rows)
    run(command, "new", "mine")
    run(command, "run", "springs", "-p", "steps=5", "-p", "ring_steps=200", cwd=tmp_path / "mine")
    assert (tmp_path / "mine/_build/quick/notebooks/01_springs.ipynb").is_file()
    script = [sys.executable, tmp_path / "mine/data_scripts/fetch_norb.py", "--help"]
    assert b"--mirror" in subprocess.check_output(
        script, env=os.environ | {"PYTHONPATH": str(site)}
    )


@pytest.mark.thorough
def test_the_students_wheel_has_jupyterlab_and_no_solution(course, assignments):
    assert (course / "student/springs.ipynb").is_file()
    with ZipFile(*course.glob("student/*.whl")) as wheel:
        texts = {name: wheel.read(name).decode(errors="replace") for name in wheel.namelist()}
    assert any("Requires-Dist: jupyterlab" in text for text in texts.values())
    solved = "\n".join(cell.source for a in assignments.values() for cell in a.solution.cells)
    blocks = re.findall(r"# BEGIN SOLUTION\n(.*?) *# END SOLUTION", solved, re.DOTALL)
    secrets = [max(block.splitlines(), key=len).strip() for block in blocks]
    assert secrets and not [name for name in texts if any(s in texts[name] for s in secrets)]


@pytest.mark.thorough
def test_a_students_chapter_is_treated_like_any_other(course, run, tmp_path):
    site, book = installed(*course.glob("student/*.whl"), tmp_path / "site"), tmp_path / "mine"
    run(site / "bin/replicate", "new", "mine", site=site)
    replicate = partial(run, site / "bin/replicate", cwd=book, site=site)
    shutil.copytree(book / "example", book, dirs_exist_ok=True)
    module = book / "experiments/soft_push.py"

    def edit(old, new):
        assert old in module.read_text()
        module.write_text(module.read_text().replace(old, new))

    def finding():
        rows = json.loads(replicate("claims", "--json"))
        return next(row for row in rows if row["id"] == "soft_push.digits")

    small = 'dataset="experiments.soft_push:small", images=640, edges=32, steps=150'
    edit('"cpu": Settings()', f'"cpu": Settings({small})')
    edit("import padded", "import padded\nfrom replicate.datasets import mnist_stand_in")
    edit("def draw(", "def small(profile): return mnist_stand_in()\ndef draw(")
    add_momentum_chapter(book)  # one of the closing project's questions, as its page prints it
    replicate("run", "20", "--profile", "cpu", "--publish")
    row = finding()
    assert (row["verdict"], row["stale"]) == ("replicated", None)
    assert list(row["controls"]) == ["untrained", "no push"]
    assert "soft_push.digits: still replicated" in replicate("compare")

    replicate("run", "momentum", "-p", "held_out=validation", "-p", "seeds=1")
    pilot = read_record(book / "_build/quick/book/results/momentum.json")
    for arm in ("momentum", "no_momentum", "in_batch"):
        assert pilot.mean(f"{arm}_probe") > pilot.mean("untrained_probe")
    assert len(pilot.signature.losses) == 3  # equal trainings would count as one

    replicate("book", "--profile", "quick")
    pages = {p.stem: p.read_text() for p in (book / "_build/quick/html").rglob("*.html")}
    assert "20_soft_push.html#the-trained-map-beside-its-controls" in pages["claims"]
    last_chapter = list(chapters().values())[-1]
    assert "20_soft_push.html" in pages["runs"] and "20_soft_push.html" in pages[last_chapter]
    assert "<strong>replicated</strong>" in pages["20_soft_push"]
    assert "momentum.helps" in pages["claims"]
    assert f"untrained {pilot.mean('untrained_probe'):.3g}" in pages["21_momentum"]
    for name in ("PhotographSettings", "PhotographArm.fit", "arm_for"):
        assert f'id="replicate.setups.photographs.{name}"' in pages["book"]
    assert "Your instructor has the handouts" in pages["students"]

    edit("pull_energy + settings.push_weight * push_energy", "0 * pull_energy")
    assert finding()["stale"] == "its code has changed"
    replicate("run", "soft_push", "--profile", "cpu", "--resume")
    assert "CHANGED from replicated" in replicate("compare", status=1)
