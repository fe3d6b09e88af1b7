"""The book's Sphinx extension."""

from typing import Any

from sphinx.application import Sphinx

from replicate.directives.anchors import anchor_figures
from replicate.directives.bibliography import register_style
from replicate.directives.evidence import (
    ClaimCards,
    FindingCard,
    VerdictSummary,
    add_readers_claims,
)
from replicate.directives.handouts import Handouts
from replicate.directives.interactive import add_figures, add_scripts, copy_plotly
from replicate.directives.mentions import link_chapters
from replicate.directives.papers import BesidePaper, Counterpart, VerdictList
from replicate.directives.plain_markdown import adapt_to_site
from replicate.directives.reference import plain_signature, skip_fields
from replicate.directives.repository import CloneCommand, turn_on_buttons
from replicate.directives.runs import RunsElsewhere, RunTable, ToleranceTable
from replicate.directives.search import add_search, write_search_files


def _drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Take Thebe's script and style out of the page.

    Jupyter Book always loads them, and the script raises two errors a page when it is not in use.
    """
    for kind in ("script_files", "css_files"):
        files = context.get(kind, [])
        files[:] = [file for file in files if not _is_thebe(file)]


def _is_thebe(file: Any) -> bool:
    return "thebe" in f"{file.filename}{file.attributes}".lower()


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the directives and the hooks. Sphinx calls this."""
    app.setup_extension("sphinx.ext.autodoc")
    register_style()
    app.add_directive("verdict-summary", VerdictSummary)
    app.add_directive("verdict-table", ClaimCards)
    app.add_directive("finding", FindingCard)
    app.add_directive("counterpart", Counterpart)
    app.add_directive("beside-paper", BesidePaper)
    app.add_directive("verdict-list", VerdictList)
    app.add_directive("clone-command", CloneCommand)
    app.add_directive("run-table", RunTable)
    app.add_directive("runs-elsewhere", RunsElsewhere)
    app.add_directive("tolerance-table", ToleranceTable)
    app.add_directive("handouts", Handouts)
    app.connect("config-inited", turn_on_buttons, priority=100)
    app.connect("source-read", adapt_to_site)
    app.connect("source-read", add_readers_claims)
    app.connect("doctree-read", add_figures)
    app.connect("doctree-read", anchor_figures)
    app.connect("doctree-resolved", link_chapters)
    app.connect("autodoc-process-signature", plain_signature)
    app.connect("autodoc-skip-member", skip_fields)
    app.connect("html-page-context", add_scripts)
    app.connect("html-page-context", add_search)
    app.connect("html-page-context", _drop_thebe, priority=900)
    app.connect("build-finished", copy_plotly)
    app.connect("build-finished", write_search_files)
    return {"parallel_read_safe": True}
