"""`replicate assign` and `replicate grade`, with real kernels."""

import csv
import re
import shutil
from copy import deepcopy
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_output

from replicate.cli import main
from replicate.coursework import kernel
from replicate.coursework.handouts import write_assignments


@pytest.fixture
def course(root, assignments, tmp_path, monkeypatch):
    """A folder with one master, and what `assign` makes of it."""
    monkeypatch.chdir(tmp_path)
    Path("assignments").mkdir()
    shutil.copy(root / "assignments/springs.ipynb", "assignments")
    write_assignments([assignments["springs"]], tmp_path / "course")
    return tmp_path / "course"


def edit_master(old, new):
    master = Path("assignments/springs.ipynb")
    assert old in master.read_text()
    master.write_text(master.read_text().replace(old, new, 1))


def graded(*arguments):
    assert main(["grade", *arguments, "--out", "marks.csv"]) == 0
    with Path("marks.csv").open() as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def edited(notebook, marker, before="", after=""):
    copy = deepcopy(notebook)
    (cell,) = [cell for cell in copy.cells if cell.source.startswith(marker)]
    cell.source = f"{before}\n{cell.source}\n{after}"
    return copy


@pytest.mark.slow
def test_a_class_with_every_mishap_is_graded(course, monkeypatch):
    monkeypatch.setattr(kernel, "MOST_MEMORY", 2**30)
    edit_master("points: 1", "points: 5")  # the master counts, and not the handout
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

    rows = graded("class", "--timeout", "8")
    assert len(rows) == len(notebooks)
    for name, (_, score, problem) in notebooks.items():
        row = rows[f"{name}.ipynb".replace("=", "'=")]
        assert list(row)[:3] == ["file", "score", "possible"]
        assert (row["score"], row["possible"], row["springs.design"]) == (str(score), "20", "")
        assert problem in row["problems"] and bool(problem) == bool(row["problems"])
        feedback = Path(row["feedback"]).read_text()
        assert f"{score} of 20" in feedback and "expect_close" not in feedback
    assert rows["loops.ipynb"]["springs.hardest_mean"] == "0"


@pytest.mark.slow
def test_what_students_do_by_habit_costs_no_marks(course, tmp_path):
    solution, handout = (nbformat.read(path, 4) for path in sorted(course.glob("*/*.ipynb")))
    first, trace = "def margin_loss", tmp_path / "installed"
    habits = edited(solution, first, "from google.colab import files\nHALF = 2")
    habits = edited(habits, "def hardest_mean", f"%pip install x\n!pip install x; touch {trace}")
    for cell in habits.cells:
        cell.source = cell.source.replace("stretch.square() / 2", "stretch.square() / HALF")
    habits.cells.append(new_code_cell("# Experiment\ndef margin_gradient(*a):\n    return 0"))
    (right,) = [cell.source for cell in solution.cells if cell.source.startswith(first)]
    handout.cells.append(new_code_cell(f"# Experiment\n{right}"))
    renamed = nbformat.reads(nbformat.writes(solution).replace(first, "def my_loss"), 4)
    Path("class").mkdir()
    for name, notebook in {"habits": habits, "scratch": handout, "renamed": renamed}.items():
        nbformat.write(notebook, f"class/{name}.ipynb")

    rows = graded("class")
    assert [row["score"] for row in rows.values()] == ["16", "10", "6"]
    assert "No module named 'google" in rows["habits.ipynb"]["problems"]
    assert not trace.exists()
    assert rows["renamed.ipynb"]["problems"] == "`margin_loss` is not defined"
    feedback = Path(rows["renamed.ipynb"]["feedback"]).read_text()
    assert feedback.count("not defined") == 1 and "NoneType" not in feedback


@pytest.mark.slow
def test_a_new_formula_is_one_edit_and_its_handouts_are_told_apart(course, root):
    edit_master("stretch.square() / 2", "stretch.square() / 4")
    assert main(["assign", "--out", "next"]) == 0
    public = nbformat.read("next/student/springs.ipynb", 4).metadata.otter.tests["margin_loss"]
    assert "[0.015625, 0.0625, 0.0]" in public and "expect_solution" not in public
    Path("class").mkdir()
    shutil.copy("course/solutions/springs.ipynb", "class/old.ipynb")
    new = nbformat.read("next/solutions/springs.ipynb", 4)
    new.metadata = nbformat.read("next/student/springs.ipynb", 4).metadata
    nbformat.write(new, "class/new.ipynb")
    assert [row["score"] for row in graded("class").values()] == ["16", "11"]
    row = graded("class/new.ipynb", "--assignments", str(root / "assignments"))["new.ipynb"]
    assert row["score"] == "11" and "differ from the master's" in row["problems"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("name: margin_loss", "name: margin_loss\\npoints: 50", "50 points, but its checks have 6"),
        ("(dissimilar == 1)", "(dissimilar != 0)", "the solution fails a check .*label of 2"),
        ("    expect_solution(wide", "    for _ in 'ab': expect_solution(wide", "runs 2 times"),
    ],
)
def test_assign_refuses_a_master_that_contradicts_itself(course, refused, old, new, message):
    edit_master(old, new)
    assert re.search(message, refused("assign", "--out", "next"))
    assert not Path("next").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("grade nowhere --out marks.csv", "there is no folder nowhere"),
        ("grade empty --out marks.csv", "no notebook"),
        ("grade course --out course", "cannot be the gradebook"),
        ("grade course --out other.csv", "is no gradebook"),
        ("hand-back nowhere.csv --out back", "holds no marks"),
        ("grade course --out marks.csv --timeout 0", "positive"),
        ("assign --out course --assignments empty", "no master"),
        ("assign --out course --assignments course/student", "not a master"),
        ("assign --out course --assignments broken", "otter cannot read"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(course, refused, arguments, message):
    Path("empty").mkdir()
    Path("other.csv").write_text("name;mark\nA;3,5\n")
    shutil.copytree("assignments", "broken")
    Path("broken/zz.ipynb").write_text("{")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    before = contents()
    assert message in refused(*arguments.split())
    assert contents() == before
