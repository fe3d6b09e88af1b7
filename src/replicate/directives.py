"""Sphinx directives that make the book's summary tables from the run records, and its handouts."""

from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from tabulate import tabulate

from replicate.claims.reports import as_markdown
from replicate.claims.verdicts import judge_all
from replicate.coursework.masters import read_assignments
from replicate.experiments import CHAPTERS
from replicate.records import Record, read_records
from replicate.sources import Edition

__all__: list[str] = []


class _FromRecords(SphinxDirective):
    def markdown(self, records: dict[str, Record]) -> str:
        raise NotImplementedError

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        return self.parse_text_to_nodes(
            self.markdown(read_records(Edition(Path(self.env.srcdir)).results))
        )


class VerdictSummary(_FromRecords):
    """A line for each claim."""

    def markdown(self, records: dict[str, Record]) -> str:
        rows = [
            [
                f.claim.statement,
                f"**{f.verdict}**" + (" (stale)" if f.stale else ""),
                _link(f.claim.chapter) if f.measured else "",
            ]
            for f in judge_all(records)
        ]
        return tabulate(rows, ["Claim", "Verdict", "Chapter"], "github")


class VerdictTable(_FromRecords):
    """The claims whose ids start with the argument, with their criteria and every seed."""

    required_arguments = 1

    def markdown(self, records: dict[str, Record]) -> str:
        findings = judge_all(records)
        return as_markdown([f for f in findings if f.claim.id.startswith(self.arguments[0])])


class RunTable(_FromRecords):
    """When, on what and for how long each chapter ran."""

    def markdown(self, records: dict[str, Record]) -> str:
        rows = [
            [
                _link(r.chapter),
                f"`{r.profile}`, {len(r.seeds)} seeds",
                ", ".join(f"{name} ({source.origin})" for name, source in r.data.items()),
                f"`{r.device}`: {r.hardware}",
                f"{r.started:%Y-%m-%d}",
                f"{r.seconds / 60:.1f}",
            ]
            for r in (records[chapter] for chapter in CHAPTERS if chapter in records)
        ]
        return tabulate(rows, ["Chapter", "Profile", "Data", "Device", "Date", "Minutes"], "github")


class Handouts(SphinxDirective):
    """Links that download the handouts, made afresh from the masters."""

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        book, links = Path(self.env.srcdir), []
        (book / "_build/handouts").mkdir(parents=True, exist_ok=True)
        for assignment in read_assignments(book / "assignments"):
            name = f"{assignment.name}.ipynb"
            nbformat.write(assignment.handout, book / "_build/handouts" / name)
            links.append(f"{{download}}`{name} </_build/handouts/{name}>`")
        return self.parse_text_to_nodes(", ".join(links))


def _link(chapter: str) -> str:
    notebook = CHAPTERS[chapter]
    return f"{{doc}}`{int(notebook[:2])} </notebooks/{notebook}>`"


def _drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Jupyter Book always loads Thebe, whose script errs twice a page when it is not in use."""
    for kind in ("script_files", "css_files"):
        files = context.get(kind, [])
        files[:] = [f for f in files if "thebe" not in f"{f.filename}{f.attributes}".lower()]


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("verdict-summary", VerdictSummary)
    app.add_directive("verdict-table", VerdictTable)
    app.add_directive("run-table", RunTable)
    app.add_directive("handouts", Handouts)
    app.connect("html-page-context", _drop_thebe, priority=900)
    return {"parallel_read_safe": True}
