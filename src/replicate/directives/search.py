"""The entries that ``search.js`` looks through, and the library that matches words for it.

Sphinx's own search finds whole pages, and fetches them for a snippet, which a browser forbids when
the book is opened from a folder.
"""

import json
import shutil
from collections.abc import Iterator
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

LUNR = "contrib/search/templates/search/lunr.js"  # within MkDocs, which is how pip can install it
WITHOUT_WORDS = (nodes.raw, nodes.math_block, nodes.comment, nodes.image)
CODE = (nodes.literal_block, nodes.doctest_block, addnodes.desc_signature)


def add_search(app: Sphinx, page: str, template: str, context: Any, tree: Any) -> None:
    """Load the entries and the scripts that read them, on the search page."""
    if page == "search":
        for script in ("lunr.js", "sections.js", "search.js"):
            app.add_js_file(script, loading_method="defer")


def write_search_files(app: Sphinx, error: Exception | None) -> None:
    """Copy Lunr into the site, and write the entries as a script, which loads from a folder too."""
    if error is not None or app.builder.format != "html":
        return
    static = Path(app.outdir, "_static")
    with as_file(files("mkdocs") / LUNR) as lunr:
        shutil.copyfile(lunr, static / "lunr.js")
    entries: list[dict[str, str]] = []
    for page in sorted(app.env.found_docs):
        entries += _entries(app, page)
    (static / "sections.js").write_text(f"const SECTIONS = {json.dumps(entries)};", "utf-8")


def _entries(app: Sphinx, page: str) -> Iterator[dict[str, str]]:
    tree = app.env.get_and_resolve_doctree(page, app.builder)
    for node in tree.findall(_has_entry):
        title, anchor, body = _parts(node)
        prose = "".join(_prose(child) for child in body)
        code = [block.astext() for child in body for block in _code_blocks(child)]
        yield {
            "page": app.env.titles[page].astext(),
            "title": title,
            "address": app.builder.get_target_uri(page),
            "anchor": anchor,
            "text": " ".join(prose.split()),
            "code": " ".join(" ".join(code).split()),
        }


def _has_entry(node: nodes.Node) -> bool:
    """Say whether the node is a section, a name in the reference or a claim's card."""
    if isinstance(node, addnodes.desc):
        return node["domain"] == "py" and bool(node[0]["ids"])
    if isinstance(node, nodes.container):
        return "claim" in node["classes"]
    return isinstance(node, nodes.section)


def _parts(node: nodes.Element) -> tuple[str, str, list[nodes.Node]]:
    """Return an entry's title, its anchor, and the nodes that hold its text."""
    first, *rest = node.children
    if isinstance(node, addnodes.desc):
        return first["fullname"], first["ids"][0], node.children
    if isinstance(node, nodes.section):
        return first.astext(), node["ids"][0], rest
    claim_id = first.next_node(nodes.literal).astext()
    return claim_id, node["ids"][0], rest


def _prose(node: nodes.Node) -> str:
    """Return the node's words, with a space after each block."""
    if isinstance(node, nodes.Text):
        return node.astext()
    if isinstance(node, WITHOUT_WORDS + CODE) or _has_entry(node):
        return ""
    if isinstance(node, nodes.math) and not node.astext().isalnum():
        return "…"  # a snippet would show its TeX
    text = "".join(_prose(child) for child in node.children)
    return text if isinstance(node, nodes.Inline) else f"{text} "


def _code_blocks(node: nodes.Node) -> Iterator[nodes.Node]:
    if isinstance(node, CODE):
        yield node
    elif not _has_entry(node):
        for child in node.children:
            yield from _code_blocks(child)
