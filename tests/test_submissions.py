import json
from io import BytesIO
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replicate.coursework import submissions
from replicate.coursework.marking import definitions_in, recognise
from replicate.coursework.submissions import find_submissions, read_notebook

CODE = ["a = 1", 'b = "é]},"', "c = 3"]
NOTEBOOK = json.dumps({"cells": [{"cell_type": "code", "source": [code]} for code in CODE]})


def zipped(files):
    content = BytesIO()
    with ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def test_a_platforms_export_gives_each_student_a_row(tmp_path):
    files = {
        "Zoë_12_assignsubmission_file/WORK.IPYNB": NOTEBOOK.encode("utf-8-sig"),
        "Zoë_12_assignsubmission_file/.ipynb_checkpoints/WORK.ipynb": b"",
        "__MACOSX/._x.ipynb": b"",
        "otter.zip": zipped({"springs.ipynb": NOTEBOOK, "__zip_filename__": ""}),
        "class.zip": zipped({"one.zip": zipped({"a.ipynb": NOTEBOOK}), "two.ipynb": NOTEBOOK}),
        "cut.zip": zipped({"a.ipynb": NOTEBOOK})[:40],
        "empty.ipynb": b"",
        "pdf only/work.pdf": b"",
        "marks-feedback/old.txt": b"",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    found, others = find_submissions(tmp_path, tmp_path / "marks-feedback")
    assert {s.file: (len(s.cells), bool(s.problems)) for s in found} == {
        "Zoë_12_assignsubmission_file/WORK.IPYNB": (3, False),
        "class.zip/one.zip": (3, False),
        "class.zip/two.ipynb": (3, False),
        "otter.zip": (3, False),
        "cut.zip": (0, True),
        "empty.ipynb": (0, True),
        "pdf only": (0, True),
    }
    assert others == ["pdf only/work.pdf"]


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_UNPACKED"])
def test_a_submission_past_a_limit_is_not_read(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(submissions, limit, 10)
    (tmp_path / "a.zip").write_bytes(zipped({"a.ipynb": NOTEBOOK}))
    ((submission,), _) = find_submissions(tmp_path, tmp_path / "feedback")
    assert not submission.cells and "bytes" in submission.problems[0]


@given(st.integers(0, len(NOTEBOOK) - 1))
def test_a_cut_notebook_keeps_its_whole_cells(length):
    submission = read_notebook("cut", NOTEBOOK[:length].encode())
    assert [cell.code for cell in submission.cells] == CODE[: NOTEBOOK[:length].count('"]}')]
    assert "cut off" in submission.problems[0]


@pytest.mark.parametrize("text", ["[]", "3", '{"cells": 1}', '{"cells": [1, {}], "metadata": []}'])
def test_json_that_is_no_notebook_is_a_problem(text):
    assert read_notebook("odd", text.encode()).problems


def test_contents_or_else_metadata_name_the_assignment(assignments):
    for assignment in assignments.values():
        for lost in ("cells", "metadata"):
            rest = {key: value for key, value in assignment.handout.items() if key != lost}
            submission = read_notebook("springs.ipynb", json.dumps(rest).encode())
            assert recognise(submission, list(assignments.values())) is assignment
    assert recognise(read_notebook("x", NOTEBOOK.encode()), list(assignments.values())) is None


def test_a_tag_or_a_first_line_marks_an_experiment():
    cells = [{"source": "# Experiment\nx"}, {"metadata": {"tags": ["otter_ignore"]}}, {}]
    text = json.dumps({"cells": [{"cell_type": "code", "source": "x"} | cell for cell in cells]})
    assert [c.is_experiment for c in read_notebook("", text.encode()).cells] == [True, True, False]


def test_definitions_leave_out_the_rest_of_a_cell():
    cell = "%matplotlib inline\nimport os\nwhile True: pass\ndef f():\n    return 1\nf()"
    assert definitions_in(cell) == "import os\ndef f():\n    return 1"
    assert definitions_in("def broken(:") == ""
