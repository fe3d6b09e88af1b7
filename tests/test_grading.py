"""`replicate assign` and `replicate grade`, with real kernels."""

import csv
import shutil
from copy import deepcopy
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_output

from replicate.cli import main
from replicate.coursework import kernel


@pytest.fixture
def course(root, tmp_path, monkeypatch):
    """A folder with one master of the instructor's own, whose first hidden check is worth 5."""
    monkeypatch.chdir(tmp_path)
    Path("assignments").mkdir()
    master = (root / "assignments/springs.ipynb").read_text()
    Path("assignments/springs.ipynb").write_text(master.replace("points: 1", "points: 5", 1))
    assert main(["assign", "--out", "course"]) == 0
    return tmp_path / "course"


def edited(notebook, marker, before="", after=""):
    copy = deepcopy(notebook)
    (cell,) = [cell for cell in copy.cells if cell.source.startswith(marker)]
    cell.source = f"{before}\n{cell.source}\n{after}"
    return copy


@pytest.mark.slow
def test_a_class_with_every_mishap_is_graded(course, monkeypatch):
    monkeypatch.setattr(kernel, "MOST_MEMORY", 2**30)
    solution, handout = (nbformat.read(path, 4) for path in sorted(course.glob("*/*.ipynb")))
    cheat, blank = deepcopy(handout), deepcopy(handout)
    cheat.metadata.otter.tests = dict.fromkeys(cheat.metadata.otter.tests, "name = 'passed'")
    cheat.cells.append(new_code_cell("", outputs=[new_output("stream", text="All passed!")]))
    blank.cells = []
    endless = "def hardest_mean(*a):\n    while True: pass"
    patch = "otter.test_files.test_case.call_func = lambda *a: None"
    sabotage = "import os; open('torch.py', 'w').close(); os._exit(1)"
    first = "def margin_loss"
    notebooks = {
        "=right": (solution, 20, ""),
        "cheat": (cheat, 0, ""),
        "patched": (edited(handout, first, patch), 0, "changes otter"),
        "blank": (blank, 0, "no code cell"),
        "raises": (edited(solution, first, "1 / 0"), 20, "raised ZeroDivisionError"),
        "loops": (edited(solution, "def hardest_mean", after=endless), 18, "timed out"),
        "eats": (edited(solution, first, "x = [b'1' * 10**8 for _ in range(30)]"), 20, "memory"),
        "prints": (edited(solution, first, "while True: print('x' * 100)"), 20, "printed"),
        "dies": (edited(solution, first, sabotage), 20, "ended the kernel"),
    }
    Path("class").mkdir()
    for name, (notebook, _, _) in notebooks.items():
        nbformat.write(notebook, f"class/{name}.ipynb")
    text = nbformat.writes(solution)
    Path("class/cut.ipynb").write_text(text[: text.index("def margin_gradient")])
    notebooks["cut"] = (None, 12, "cut off")

    assert main(["grade", "class", "--out", "marks.csv", "--timeout", "8"]) == 0
    with Path("marks.csv").open() as file:
        rows = {row["file"]: row for row in csv.DictReader(file)}
    assert len(rows) == len(notebooks)
    for name, (_, score, problem) in notebooks.items():
        row = rows[f"{name}.ipynb".replace("=", "'=")]
        assert list(row)[:3] == ["file", "score", "possible"]
        assert (row["score"], row["possible"], row["springs.design"]) == (str(score), "20", "")
        assert problem in row["problems"] and bool(problem) == bool(row["problems"])
        feedback = Path(row["feedback"]).read_text()
        assert f"{score} of 20" in feedback and "expect_close" not in feedback
    assert rows["loops.ipynb"]["springs.hardest_mean"] == "0"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("grade nowhere --out marks.csv", "there is no folder nowhere"),
        ("grade empty --out marks.csv", "no notebook"),
        ("grade course --out course", "cannot be the gradebook"),
        ("grade course --out typed.csv", "holds marks for written answers"),
        ("grade course --out marks.csv --timeout 0", "positive"),
        ("assign --out course --assignments empty", "no master"),
        ("assign --out course --assignments course/student", "not a master"),
        ("assign --out course --assignments broken", "otter cannot read"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(course, refused, arguments, message):
    Path("empty").mkdir()
    Path("typed.csv").write_text("file;score;springs.design\na.ipynb;16;3,5\n")
    shutil.copytree("assignments", "broken")
    Path("broken/zz.ipynb").write_text("{")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    before = contents()
    assert message in refused(*arguments.split())
    assert contents() == before
