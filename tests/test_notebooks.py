"""The whole book on the quick profile: papermill, Jupyter Book and nbval."""

import re
import subprocess
import sys

import nbformat
import papermill
import pytest

from replicate.claims import CLAIMS
from replicate.claims.verdicts import judge_all
from replicate.cli import experiment_main, main
from replicate.notebook import evidence
from replicate.publishing.runner import execute
from replicate.records import read_record, read_records, write_record
from replicate.runs.chapters import CHAPTERS
from replicate.runs.conduct import open_run
from replicate.runs.run import Run
from replicate.runs.sources import Edition, copy_sources

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def quick(root, tmp_path_factory):
    """Every chapter, executed in a copy of the book with no real data in reach."""
    folder = tmp_path_factory.mktemp("book")
    copy_sources(root, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("REPLICATE_DATA", str(folder / "no data"))
        assert main(["run"]) == 0
        yield Edition(folder / "_build/quick")


def nbval(path):
    """No sanitiser: on one CPU, every number must come out the same."""
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", path.name]
    return subprocess.run(command, cwd=path.parent, capture_output=True, text=True)


def test_a_quick_run_measures_everything_and_judges_nothing(quick):
    findings = [f for f in judge_all(read_records(quick.results)) if f.claim.test]
    assert {finding.verdict for finding in findings} == {"not judged"}
    assert all(finding.measured for finding in findings)


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_outputs_hold_no_litter(quick, chapter):
    for cell in nbformat.read(quick.notebook(chapter), 4).cells:
        for output in cell.get("outputs", []):
            assert output.get("name") != "stderr", output.text
            assert "it/s" not in str(output.get("text")) + str(
                output.get("data", {}).get("text/plain")
            )


def test_the_quick_book_builds_and_says_what_it_is(quick):
    assert main(["book", "--profile", "quick"]) == 0
    for chapter, notebook in CHAPTERS.items():
        page = (quick.root / f"html/notebooks/{notebook}.html").read_text()
        assert "This is a quick run" in page
        has_claims = any(claim.chapter == chapter for claim in CLAIMS)
        assert ("<strong>not judged</strong>" in page) == has_claims


def test_the_published_book_builds_with_an_address_and_a_warning_stops_it(book, refused):
    address, config = "https://github.com/example/example", book / "_config.yml"
    config.write_text(re.sub(r"(?m)^  url: .*", f"  url: {address}", config.read_text()))
    sent = read_record(Edition(book).record("springs"))
    sent.hardware = "<script>x</script> | {download}`/_toc.yml` **$a$**\n# b"
    write_record(sent, Edition(book).elsewhere / "sent.json")
    assert main(["book"]) == 0
    runs = (book / "_build/html/book/runs.html").read_text()
    assert "&lt;script&gt;x&lt;/script&gt; | {download}`/_toc.yml` **$a$**" in runs
    assert "6 of 6 numbers agree" in runs
    chapter = (book / "_build/html/notebooks/01_springs.html").read_text()
    assert "google.com/github/example/example/blob/main/notebooks/01_springs.ipynb" in chapter
    assert f"{address}/blob/main/notebooks/01_springs.ipynb" in chapter
    assert f"--no-deps git+{address}" in chapter
    assert "under CC BY 4.0" in chapter
    claims = book / "_build/html/book/claims.html"
    assert "drlim.norb.cylinder" in claims.read_text()
    built = [path for path in (book / "_build/html").rglob("*.ipynb") if path.stem[0].isalpha()]
    assert len(built) == 4
    assert not any("SOLUTION" in path.read_text() for path in built)
    with (book / "book/data.md").open("a") as page:
        page.write("\n{doc}`nowhere`\n")
    assert "nowhere" in refused("book")
    assert claims.exists()


def test_the_route_without_jupyter_gives_the_same_record(quick, tmp_path):
    assert experiment_main(["springs", "--out", str(tmp_path / "r.json")]) == 0
    direct, by_notebook = read_record(tmp_path / "r.json"), read_record(quick.record("springs"))
    times = {"started", "seconds"}
    assert direct.model_dump(exclude=times) == by_notebook.model_dump(exclude=times)


@pytest.fixture(scope="module")
def as_run_all(quick):
    """Chapter 1 as a reader's Run All leaves it: with no new record, and the published evidence."""
    book, path = Edition(quick.root.parents[1]), quick.root / "run-all.ipynb"
    execute(book.notebook("springs"), path, {}, quick.root / "failed.ipynb")
    return path


def test_nbval_gets_the_same_numbers(as_run_all):
    result = nbval(as_run_all)
    assert result.returncode == 0, result.stdout
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) > 10


def test_nbval_fails_on_an_altered_number(as_run_all, root, tmp_path):
    notebook = nbformat.read(as_run_all, 4)
    stored = f"{read_record(Edition(root).record('springs')).measured['radius_ratio'][0]:.3g}"
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    (table,) = [o.data for o in outputs if stored in o.get("data", {}).get("text/markdown", "")]
    table["text/markdown"] = table["text/markdown"].replace(stored, "0.5")
    nbformat.write(notebook, tmp_path / "altered.ipynb")
    result = nbval(tmp_path / "altered.ipynb")
    assert result.returncode == 1
    assert re.search(r"\b1 failed", result.stdout)
    assert "mismatch 'text/markdown'" in result.stdout


def test_papermill_by_itself_stops_at_a_misspelt_parameter(root, tmp_path):
    with pytest.raises(papermill.PapermillExecutionError, match="unknown parameter 'profil'"):
        source = root / "notebooks/01_springs.ipynb"
        papermill.execute_notebook(source, tmp_path / "out.ipynb", {"profil": "cpu"})


@pytest.mark.parametrize("chapter", ["mnist", "shifts", "norb"])
def test_the_evidence_needs_only_the_record_and_the_shipped_maps(root, monkeypatch, chapter):
    run = open_run(chapter)
    monkeypatch.setattr(Run, "each", lambda *_: pytest.fail("it computed a stage"))
    record, networks = evidence(run, None)
    assert record == read_record(Edition(root).record(chapter))
    assert len(networks) == len(list(root.glob(f"book/models/{chapter}-*"))) > 1
