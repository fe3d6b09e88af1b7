"""The runner, on notebooks of a few lines in place of the chapters."""

import os
import signal

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from replicate.cli import main
from replicate.publishing import runner

pytestmark = pytest.mark.slow

PARAMETERS = "profile = 'quick'\ndevice = 'auto'\nresume = False\nchanges = {}\nrecord_path = None"
SAVE = """from pathlib import Path
Path(record_path).parent.mkdir(parents=True)
Path(record_path).write_text(profile)"""
PUBLISH = ["run", "springs", "mnist", "--profile", "cpu", "--publish"]


def write_notebook(path, *sources):
    cells = [new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]})]
    metadata = {"kernelspec": {"name": "python3", "display_name": "", "language": "python"}}
    nbformat.write(
        new_notebook(cells=[*cells, *map(new_code_cell, sources)], metadata=metadata), path
    )


def published_files(book):
    return {p: p.read_bytes() for d in ("notebooks", "book") for p in (book / d).rglob("*.*")}


@pytest.fixture
def small_book(book, monkeypatch):
    monkeypatch.setattr(runner, "open_run", lambda *choices: None)
    monkeypatch.setattr(runner, "export_models", lambda *choices: None)
    for name in ("01_springs", "02_mnist"):
        write_notebook(book / f"notebooks/{name}.ipynb", SAVE)
    # A job in the background starts with Ctrl-C ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield book
    signal.signal(signal.SIGINT, previous)


def test_publishing_replaces_both_files_and_leaves_no_trace(small_book):
    bar = "from replicate.progress import progress\nprint(sum(progress(4, 'training')))"
    write_notebook(small_book / "notebooks/02_mnist.ipynb", SAVE, bar)
    assert main(PUBLISH) == 0
    assert (small_book / "book/results/mnist.json").read_text() == "cpu"
    text = (small_book / "notebooks/02_mnist.ipynb").read_text()
    notebook = nbformat.reads(text, 4)
    assert len(notebook.cells) == 3
    assert [output.text for output in notebook.cells[-1].outputs] == ["6\n"]
    assert "papermill" not in text
    assert str(small_book.parent.parent) not in text


def test_without_publish_nothing_published_changes(small_book):
    before = published_files(small_book)
    assert main(PUBLISH[:-1]) == 0
    assert published_files(small_book) == before
    assert (small_book / "_build/cpu/book/results/mnist.json").read_text() == "cpu"


@pytest.mark.parametrize(
    ("cell", "status", "message"),
    [
        ("raise ValueError('one\\ntwo')", 2, "ValueError: one two"),
        ("import torch; torch.empty(2**60, dtype=torch.uint8)", 2, "lower train_each or edges"),
        ("import os; os._exit(1)", 2, "died"),
        (f"import os, time; os.kill({os.getpid()}, 2); time.sleep(5)", 130, "interrupted"),
    ],
    ids=["raises", "memory", "dies", "ctrl-c"],
)
def test_a_failure_in_a_later_chapter_publishes_nothing(small_book, capsys, cell, status, message):
    write_notebook(small_book / "notebooks/02_mnist.ipynb", SAVE, cell, "print('never')")
    before = published_files(small_book)
    assert main(PUBLISH) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert published_files(small_book) == before


def test_the_runner_refuses_a_misspelt_parameter(root, tmp_path):
    with pytest.raises(ValueError, match="unknown parameter 'profil'"):
        source = root / "notebooks/01_springs.ipynb"
        runner.execute(source, tmp_path / "out.ipynb", {"profil": "cpu"}, tmp_path / "failed.ipynb")


def test_keep_record_executes_the_text_and_leaves_the_seeds_alone(small_book, refused):
    cells = "from replicate.notebook import evidence", "print('mended', record_path)"
    write_notebook(small_book / "notebooks/01_springs.ipynb", *cells)
    record, command = small_book / "book/results/springs.json", [*PUBLISH[:2], *PUBLISH[3:]]
    before = record.read_text()
    assert main([*command, "--keep-record"]) == 0
    assert "mended None" in (small_book / "notebooks/01_springs.ipynb").read_text()
    assert record.read_text() == before
    assert "use --resume" in refused("run", "mnist", "--profile", "cpu", "--keep-record")
    assert "it is of cpu" in refused("run", "springs", "--keep-record")
    record.write_text(before.replace('"margin": 1.0', '"margin": 2.0'))
    assert "its settings are not" in refused(*command, "--keep-record")
