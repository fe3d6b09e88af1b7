"""What the last release's user docs show still works. That release wrote the fixtures."""

import inspect
import io
import json
import pkgutil
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from sandboxes import GRADE_OPTIONS

from replicate.claims import CLAIMS
from replicate.cli import main
from replicate.records import read_record
from replicate.runs.editions import PARTS
from replicate.runs.parts import load_part
from replicate.runs.settings import changed
from replicate.runs.signature import agree

RELEASE = "7a02df2"
FIXTURES = Path(__file__).parent / "fixtures"
OFFERED = json.loads((FIXTURES / f"released-{RELEASE}.json").read_text())
# CHANGELOG.md says what became of these.
WITHDRAWN_SETTINGS = {"folding_weight", "folding_starts", "frames_temperature", "frames_distortion"}
MOVED_TO = {"many_views": ["many_views.flow"]}


def described(parameter):
    default = None
    if parameter.default is not parameter.empty:
        default = re.sub(r" at 0x\w+", "", repr(parameter.default))
    return [parameter.name, parameter.kind.name, default]


@pytest.mark.parametrize("name", OFFERED["names"])
def test_a_name_in_the_reference_takes_its_released_arguments(name):
    found = pkgutil.resolve_name(name)
    released = OFFERED["names"][name]
    module, attribute = name.split(":")
    assert attribute.split(".")[0] in pkgutil.resolve_name(module).__all__
    if released is not None:
        today = [described(parameter) for parameter in inspect.signature(found).parameters.values()]
        in_order = [parameter for parameter in released if parameter[1].startswith("POSITIONAL")]
        assert today[: len(in_order)] == in_order
        public = [parameter for parameter in released if not parameter[0].startswith("_")]
        assert all(parameter in today for parameter in public)
        assert all(parameter[2] is not None for parameter in today if parameter not in released)


@pytest.mark.parametrize("chapter", OFFERED["settings"])
def test_p_takes_every_released_setting(chapter):
    missing = set(OFFERED["settings"][chapter]) - WITHDRAWN_SETTINGS
    for part in [chapter, *MOVED_TO.get(chapter, [])]:
        settings = load_part(part).settings["cpu"]
        same = {name: value for name, value in vars(settings).items() if name in missing}
        assert changed(settings, same) == settings
        missing -= set(same)
    assert missing == set()


def test_every_released_claim_is_still_listed():
    assert set(OFFERED["claims"]) <= {claim.id for claim in CLAIMS}


@pytest.mark.slow
@pytest.mark.thorough
def test_a_chapter_made_from_the_released_example_runs_as_it_did(book):
    for later_chapter in book.glob("notebooks/1[2-9]_*.ipynb"):  # that release's copy ends at 11
        later_chapter.unlink()
    shutil.copytree(FIXTURES / f"example-{RELEASE}", book, dirs_exist_ok=True)
    assert main(["run", "soft_push"]) == 0
    record = read_record(book / "_build/quick/book/results/soft_push.json")
    released = read_record(book / "record.json")
    assert record.names == released.names
    assert agree(released.signature, record.signature)


@pytest.fixture
def released_copy(root, tmp_path, monkeypatch):
    """What that release's `replicate new` wrote, as the working directory."""
    archive = subprocess.run(["git", "archive", RELEASE, *PARTS], cwd=root, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {RELEASE} in the repository's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
@pytest.mark.thorough
def test_a_released_copy_builds_lists_its_claims_and_grades(released_copy, capsys):
    assert main(["claims", "--json"]) == 0
    rows = {row["id"]: row for row in json.loads(capsys.readouterr().out)}
    assert rows["cmc.stl10.probe"]["verdict"] == "replicated"
    assert main(["book"]) == 0
    assert "cmc.stl10.probe" in (released_copy / "_build/html/book/claims.html").read_text()
    assert main(["assign", "--out", "course"]) == 0
    assert (
        main(["grade", "course/solutions/springs.ipynb", "--out", "marks.csv", *GRADE_OPTIONS]) == 0
    )
    assert f"Reading the masters in {released_copy}" in capsys.readouterr().out
    _, score, possible, *_ = (released_copy / "marks.csv").read_text().splitlines()[1].split(",")
    assert score == possible != "0"
