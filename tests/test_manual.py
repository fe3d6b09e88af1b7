"""What the pages and the docstrings print for a reader to paste."""

import doctest
import importlib
import re
import shlex
from pathlib import Path

import nbformat
import pytest

from replicate.cli.options import experiment_parser, main_parser

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("[bd]o*/*.md"), *ROOT.glob("notebooks/*.ipynb"), ROOT / "README.md"])
SOURCES = [path for path in (ROOT / "src").rglob("*.py") if ">>>" in path.read_text("utf-8")]


def text_of(page):
    if page.suffix == ".md":
        return page.read_text("utf-8")
    return "\n".join(cell.source for cell in nbformat.read(page, 4).cells)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_printed_command_follows_its_set_up_and_is_understood(page):
    text = text_of(page).replace("\\\n", "")
    for found in re.finditer(r"(?m)^(replicate|python|torchrun|jupytext) [^#\n]*", text):
        before, words = text[: found.start()], shlex.split(found[0])
        if before.count("```") % 2 == 0 or "venv" in words:
            continue
        assert "install.md" in before or "/activate" in before, found[0]
        if words[0] == "replicate":
            main_parser().parse_args(words[1:])
        elif "replicate.experiments" in words:
            experiment_parser().parse_args(words[words.index("replicate.experiments") + 1 :])
        elif words[1].endswith(".py"):
            assert (ROOT / words[1]).is_file()


def test_every_page_of_the_manual_is_on_the_site():
    contents = (ROOT / "_toc.yml").read_text()
    assert [page for page in ROOT.glob("docs/*.md") if f"docs/{page.stem}\n" not in contents] == []


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.name)
def test_an_example_runs_with_nothing_imported(path):
    name = ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
    result = doctest.testmod(importlib.import_module(name), globs={})
    assert result.attempted and not result.failed
