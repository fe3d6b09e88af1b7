"""The chapters as JupyterLab, Colab and GitHub show them, and what the site makes of that."""

import importlib.metadata
import re
import runpy
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from pybtex.database import parse_file

from replicate.directives.plain_markdown import as_myst
from replicate.directives.repository import routes_that_work, turn_on_buttons
from replicate.records import read_record
from replicate.runs.chapters import chapters
from replicate.runs.editions import Edition

ROOT = Path(__file__).parents[1]
BOOK = Edition(ROOT)
CHAPTERS = [BOOK.notebook(chapter) for chapter in chapters()]
NOTEBOOKS = [*CHAPTERS, *ROOT.glob("example/notebooks/*.ipynb")]
MYST = re.compile(r"\{[a-z][\w:-]*\}`[^`\n]+`|^\s*(:::|`{3,}\{|\([\w-]+\)=$|\+\+\+)", re.MULTILINE)
DATA_NAMES = {"mnist": "MNIST", "norb": "NORB", "stl10": "STL-10", "nyu": "NYU", "ucf101": "UCF"}
DATA_NAMES["tiny_imagenet"] = "Tiny ImageNet"
LIKE_COLAB = runpy.run_path(str(ROOT / ".github/like_colab.py"))
WHEEL = "replicate_book-1.2.3-py3-none-any.whl"
ON_GITHUB = "https://github.com/someone/fork/blob/autumn/term/notebooks/01_springs.ipynb"

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def cells_of(path):
    return nbformat.read(path, 4).cells


def prose_of(path):
    """Return the Markdown of a notebook's cells and outputs."""
    parts = []
    for cell in cells_of(path):
        if cell.cell_type == "markdown" or "say(" in cell.source:
            parts.append(cell.source)
        for output in cell.get("outputs", []):
            parts.append(output.get("data", {}).get("text/markdown", ""))
    return "\n".join(parts)


def first_code(path):
    return next(cell.source for cell in cells_of(path) if cell.cell_type == "code")


@each_notebook
def test_a_reader_sees_no_myst(path):
    assert not MYST.search(prose_of(path))


@pytest.mark.parametrize(
    "text", ["see {cite:p}`a`", "{doc}`b <c>`", "a\n:::{note}", "```{figure} a", "a\n(label)=\n"]
)
def test_that_check_finds_myst(text):
    assert MYST.search(text)


@each_notebook
def test_each_caption_stands_under_its_figure_and_is_left_off_the_site(path):
    expected = {}
    found = {}
    for place, cell in enumerate(cells_of(path)):
        if "mystnb" in cell.metadata:
            expected[place + 1] = f"*{cell.metadata.mystnb.figure.caption}*"
        if "caption" in cell.metadata.get("tags", []):
            assert cell.cell_type == "markdown" and "remove-cell" in cell.metadata.tags
            found[place] = cell.source
    assert found == expected


@each_notebook
def test_a_link_leads_to_a_file_or_cites_the_bibliography(path):
    entries = parse_file(ROOT / "book/references.bib").entries
    keys = {entry.fields["url"]: key for key, entry in entries.items()}
    without_code = re.sub(r"(?s)```.*?```", "", prose_of(path))
    for label, target in re.findall(r"\[([^][]+)\]\(([^()\s]+)\)", without_code):
        if target.startswith("http"):
            entry = entries[keys[target]]
            assert entry.persons["author"][0].last_names[-1] in label
            assert entry.fields["year"] in label
        else:
            assert (path.parent / target.split("#")[0]).is_file()
    assert "](http" not in as_myst(prose_of(path), keys)


def test_the_site_gets_citations_and_boxes_and_other_markdown_is_left_alone():
    keys = {"https://a.org/1": "one"}
    cited = "[[Ann et al., 2020a](https://a.org/1)] and [Ann (2020a)](https://a.org/1)"
    assert as_myst(cited, keys) == "{cite:p}`one` and {cite:t}`one`"
    box = as_myst("> **Mind**\n>\n> One.\n>\n> Two.\n\nAfter.", keys)
    assert box == ":::{admonition} Mind\n:class: warning\n\nOne.\n\nTwo.\n:::\n\nAfter."
    others = (
        "[[Bob, 2019](https://b.org)], [the paper](https://a.org/1), {cite:p}`one`\n\n"
        "> **Bold** words in a quotation.\n\n:::{note}\nAn older chapter's box.\n:::"
    )
    assert as_myst(others, keys) == others


@each_notebook
def test_run_all_uses_the_real_data(path):
    (cell,) = [cell for cell in cells_of(path) if "parameters" in cell.metadata.get("tags", [])]
    names = {}
    exec(cell.source, names)
    assert names["profile"] == "cpu"


@pytest.mark.parametrize("chapter", chapters())
def test_a_chapter_begins_with_what_it_downloads_and_how_long_it_runs(chapter):
    path = BOOK.notebook(chapter)
    top = cells_of(path)[0].source
    assert "`make lab`" in top
    said = re.search(r"(.*) Run All takes about \d+ minutes? on two cores\.", top)[1]
    named = {key for key, name in DATA_NAMES.items() if name in said}
    opened = re.findall(r'open_run\("([\w.]+)"', "".join(c.source for c in cells_of(path)))
    records = [read_record(BOOK.record(name)) for name in [chapter, *opened]]
    assert named == {name for record in records for name in record.data}
    assert len(re.findall(r"\([^)]*\d [MG]B[^)]*\)", said)) == len(named)


def site_config(**options):
    config = SimpleNamespace(html_theme_options=options)
    turn_on_buttons(None, config)
    return config


@pytest.mark.parametrize(
    ("server", "configured", "address", "has_colab"),
    [
        ("https://github.com", "", "https://github.com/a/fork", True),
        ("https://github.com", "https://github.com/b/own", "https://github.com/b/own", True),
        ("https://git.example", "", "https://git.example/a/fork", False),
        ("", "", "", False),
    ],
)
def test_the_address_is_the_configured_one_or_else_the_workflows(
    monkeypatch, server, configured, address, has_colab
):
    monkeypatch.setenv("GITHUB_SERVER_URL", server)
    monkeypatch.setenv("GITHUB_REPOSITORY", "a/fork")
    options = site_config(repository_url=configured).html_theme_options
    assert options["repository_url"] == address
    assert options.get("use_source_button", False) == bool(address)
    assert ("colab_url" in options["launch_buttons"]) == has_colab


def test_a_site_with_no_address_offers_no_route_that_needs_a_clone(monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    pages = [(ROOT / f"book/{name}.md").read_text("utf-8") for name in ("install", "instructors")]
    text = "\n".join([*pages, *(cells_of(path)[0].source for path in CHAPTERS)])
    without = routes_that_work(text, site_config())
    with_address = routes_that_work(text, site_config(repository_url="https://github.com/a/b"))
    for route in ("make setup", "make lab", "constraints.txt", "the rocket"):
        assert route in with_address and route not in without
    assert "cannot get the masters" in without and "cannot get the masters" not in with_address
    assert "<!--" not in without + with_address


@pytest.fixture
def colab(monkeypatch, tmp_path):
    """Colab without the library. Its pip only notes what it is asked for."""
    wheel = BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("replicate_book-1.2.3.dist-info/METADATA", "")
    state = SimpleNamespace(upload={"renamed (1).whl": wheel.getvalue()}, sources=[], failing=())

    def pip(command, **options):
        assert "--no-deps" in command and "replicate" not in command
        state.sources.append(command[-1])
        return SimpleNamespace(returncode=int(command[-1].startswith(state.failing)), stderr="no")

    def run(file_id):
        with LIKE_COLAB["colab_server"](file_id) as variables:
            for name, value in variables.items():
                monkeypatch.setenv(name, value)
            exec(first_code(CHAPTERS[0]), {})

    module = SimpleNamespace(files=SimpleNamespace(upload=lambda: state.upload))
    monkeypatch.setitem(sys.modules, "google.colab", module)
    monkeypatch.setattr(importlib.metadata, "distributions", lambda name: [])
    monkeypatch.setattr(subprocess, "run", pip)
    monkeypatch.chdir(tmp_path)
    state.run = run
    return state


def test_every_chapter_has_the_same_first_cell():
    (source,) = {first_code(path) for path in CHAPTERS}
    assert "install_on_colab()" in source


def test_that_cell_does_nothing_elsewhere(colab, monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "google.colab")
    colab.run(ON_GITHUB)
    assert colab.sources == [] and capsys.readouterr().out == ""


def test_that_cell_installs_only_once(colab, monkeypatch):
    monkeypatch.setattr(importlib.metadata, "distributions", lambda name: [name])
    colab.run(ON_GITHUB)
    assert colab.sources == []


def test_a_notebook_from_github_installs_its_own_fork_and_branch(colab):
    colab.run(ON_GITHUB)
    assert colab.sources == ["git+https://github.com/someone/fork@autumn/term"]


def test_an_uploaded_notebook_asks_for_the_wheel(colab):
    colab.run("a-file-on-drive")
    assert colab.sources == [WHEEL]
    assert zipfile.is_zipfile(WHEEL)


def test_the_wheel_is_asked_for_if_colab_names_no_server(colab, monkeypatch):
    monkeypatch.delenv("COLAB_JUPYTER_IP", raising=False)
    exec(first_code(CHAPTERS[0]), {})
    assert colab.sources == [WHEEL]


def test_a_repository_that_does_not_install_leads_to_the_wheel(colab):
    colab.failing = ("git+",)
    colab.run(ON_GITHUB)
    assert colab.sources[1:] == [WHEEL]


@pytest.mark.parametrize("upload", [{}, {"notes.txt": b"notes"}])
def test_another_file_than_the_wheel_is_refused(colab, upload):
    colab.upload = upload
    with pytest.raises(RuntimeError, match="not the replicate_book wheel"):
        colab.run("a-file-on-drive")
    assert colab.sources == []


def test_a_failure_of_pip_stops_the_notebook(colab):
    colab.failing = (WHEEL,)
    with pytest.raises(RuntimeError, match="pip could not install"):
        colab.run("a-file-on-drive")
