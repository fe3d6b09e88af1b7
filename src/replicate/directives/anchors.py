"""The places within a chapter that other pages link to: its figures, and its sections by topic."""

import re
from functools import cache
from itertools import takewhile
from pathlib import Path

import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.search.en import SearchEnglish

ENGLISH = SearchEnglish({})
COUNTS = {"one", "two", "three", "four", "five", "six"}  # they say nothing of a topic
TOPIC_TAG = "topic:"  # as in "topic:ring", on the cell that holds a section's heading


def is_cell(node: nodes.Node) -> bool:
    return isinstance(node, nodes.container) and "cell_index" in node


def figure_anchor(cell_index: int) -> str:
    """Return the anchor of the figure that a notebook's cell draws."""
    return f"figure-of-cell-{cell_index}"


def anchor_figures(app: Sphinx, tree: nodes.document) -> None:
    """Give the first figure of each cell its anchor."""
    for cell in tree.findall(is_cell):
        figure = cell.next_node(nodes.figure)
        if figure is not None:
            figure["ids"].append(figure_anchor(cell["cell_index"]))


def section_about(app: Sphinx, chapter: str, phrase: str) -> str:
    """Return "#anchor" for the chapter's section on what the phrase begins with, or else "".

    The phrase's first two words are tried, and then its first. The section is the one that has
    them as its topic, or else the first with them in its heading.
    """
    words = [word for word in re.findall(r"\w+", phrase.lower()) if word not in COUNTS][:2]
    wanted = _stems(" ".join(takewhile(lambda word: word not in ENGLISH.stopwords, words)))
    sections = _topics(Path(app.env.doc2path(chapter))) + _headings(app, chapter)
    while wanted:
        for description, anchor in sections:
            if set(wanted) <= set(_stems(description)):
                return anchor
        wanted.pop()
    return ""


def _stems(text: str) -> list[str]:
    return [ENGLISH.stem(word) for word in re.findall(r"\w+", text)]


def _headings(app: Sphinx, chapter: str) -> list[tuple[str, str]]:
    """Return the heading and the anchor of each section under the chapter's title."""
    links = app.env.tocs[chapter].findall(nodes.reference)
    return [(link.astext(), link["anchorname"]) for link in links if link["anchorname"]]


@cache  # a build has its own process, and its notebooks do not change
def _topics(path: Path) -> list[tuple[str, str]]:
    """Return each topic that a cell is tagged with, and the anchor of that cell's last heading."""
    if path.suffix != ".ipynb":
        return []
    topics = []
    for cell in nbformat.read(path, 4).cells:
        headings = re.findall(r"(?m)^##+ (.*)", cell.source)
        for tag in cell.metadata.get("tags", []):
            if headings and tag.startswith(TOPIC_TAG):
                topics.append((tag.removeprefix(TOPIC_TAG), f"#{nodes.make_id(headings[-1])}"))
    return topics
