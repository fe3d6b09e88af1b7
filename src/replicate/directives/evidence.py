"""The parts of the book that are made from the run records."""

import base64
import json
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import ClassVar

from docutils import nodes
from docutils.parsers.rst import directives
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.osutil import relative_uri

from replicate.claims import CLAIMS, all_claims
from replicate.claims.criteria import INCONCLUSIVE, NOT_REPLICATED, REPLICATED, Claim
from replicate.claims.reports import by_kind, controls_of, labels_of, values_of
from replicate.claims.verdicts import Finding, judge_all
from replicate.directives.anchors import figure_anchor
from replicate.errors import InputError
from replicate.plots.seeds import seed_dots
from replicate.plots.style import as_png, use_style
from replicate.publishing.notebook_file import read_notebook
from replicate.records import Record, read_records
from replicate.runs.editions import Edition

BADGES = {REPLICATED: "success", NOT_REPLICATED: "danger", INCONCLUSIVE: "warning"}
CLAIMS_PAGE = "book/claims"


@cache  # a build has its own process, and its records do not change
def _findings_in(results: Path) -> list[Finding]:
    return judge_all(read_records(results))


class FromRecords(SphinxDirective):
    """A directive whose content is Markdown that a subclass writes from the run records."""

    @property
    def edition(self) -> Edition:
        return Edition(Path(self.env.srcdir))

    @property
    def findings(self) -> list[Finding]:
        return _findings_in(self.edition.results)

    def markdown(self, records: dict[str, Record]) -> str:
        raise NotImplementedError

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        records = read_records(self.edition.results)
        return self.parse_text_to_nodes(self.markdown(records))

    def link(self, text: str, page: str, anchor: str) -> str:
        """Return an HTML link to a page of the book. An empty anchor leads to its top."""
        address = relative_uri(f"{self.env.docname}.html", f"{page}.html")
        if anchor:
            address += f"#{nodes.make_id(anchor)}"
        return f'<a href="{address}">{text}</a>'

    def cell_image(self, cell: NotebookNode, folder: str, title: str) -> str:
        """Return the Markdown that shows a notebook cell's picture."""
        png = base64.b64decode(cell.outputs[-1].data["image/png"])
        picture = self.save_picture(png, folder, title)
        alt = json.dumps(cell.metadata.mystnb.image.alt)
        return f"```{{image}} {picture}\n:alt: {alt}\n```"

    def save_picture(self, png: bytes, folder: str, title: str) -> str:
        """Save a picture among the sources, and return the path that a page calls it by."""
        name = f"_build/{folder}/{nodes.make_id(title)}.png"
        path = self.edition.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(png)
        return f"/{name}"


class VerdictSummary(FromRecords):
    """How many claims of each kind have each verdict.

    With ``:named:``, it links to each claim that is inconclusive or not replicated.
    """

    option_spec: ClassVar = {"named": directives.flag}

    def markdown(self, records: dict[str, Record]) -> str:
        lines = []
        for title, findings in by_kind(self.findings).items():
            lines.append(f"- {title}: {self.tally(findings)}.")
        labels = Counter(finding.stale_label for finding in self.findings if finding.stale)
        for label, count in labels.items():
            lines.append(f"- **{label.title()} results: {count}.**")
        return "\n".join(lines)

    def tally(self, findings: list[Finding]) -> str:
        """Return the count of each verdict, with the most common first."""
        parts = []
        for verdict, count in Counter(finding.verdict for finding in findings).most_common():
            part = f"**{count} {verdict}**"
            if "named" in self.options and verdict in (NOT_REPLICATED, INCONCLUSIVE):
                ids = [finding.claim.id for finding in findings if finding.verdict == verdict]
                links = ", ".join(self.link(claim_id, CLAIMS_PAGE, claim_id) for claim_id in ids)
                part += f" ({links})"
            parts.append(part)
        return "; ".join(parts)


class ClaimCards(FromRecords):
    """The claims whose ids start with an argument, each with its criterion and every seed."""

    required_arguments = 1
    final_argument_whitespace = True

    def markdown(self, records: dict[str, Record]) -> str:
        prefixes = tuple(self.arguments[0].split())
        chosen = [finding for finding in self.findings if finding.claim.id.startswith(prefixes)]
        return "\n\n".join(self.card(finding) for finding in chosen)

    def card(self, finding: Finding) -> str:
        claim = finding.claim
        labels = " ".join(f"{{bdg-secondary-line}}`{label}`" for label in labels_of(claim))
        header = f"{badge(finding)} {labels} `{claim.id}`"
        if finding.stale:
            header += f" **{finding.stale_label.title()}:** {finding.stale}."
        parts = [header, f"**{claim.statement}**"]
        if claim.test is None:
            parts.append(claim.criterion)
        else:
            parts.append(f"*Result:* {finding.reason}.")
            parts.append(f"*Criterion.* {claim.criterion}")
            if finding.measured:
                parts.append(self.figure(finding))
            parts += [f"*Control* {text}." for text in controls_of(finding)]
            parts.append(self.section_link(claim))
        body = "\n\n".join(parts)
        return f"````{{div}} claim\n:name: {nodes.make_id(claim.id)}\n\n{body}\n````"

    def section_link(self, claim: Claim) -> str:
        path = self.edition.notebook(claim.chapter)
        heading = _heading_of(claim, read_notebook(path))
        # With a plain space, link_chapters would put a second link inside this one.
        text = f"Chapter&nbsp;{int(path.stem[:2])}"
        if heading:
            text += f": {heading}"
        return self.link(text, f"notebooks/{path.stem}", heading)

    def figure(self, finding: Finding) -> str:
        use_style()
        picture = self.save_picture(as_png(seed_dots(finding)), "claims", finding.claim.id)
        values = "; ".join(values_of(finding))
        alt = "A dot for each seed, at the values that the caption lists, and a bar at their mean."
        return f"```{{figure}} {picture}\n:alt: {alt}\n\nEach seed: {values}.\n```"


class FindingCard(FromRecords):
    """A card with a claim's verdict, which leads to the figure that it shows.

    The arguments are the claim's id, and words from the caption of a figure in its chapter.
    The content's first line is the card's title.
    """

    required_arguments = 2
    final_argument_whitespace = True
    has_content = True

    def markdown(self, records: dict[str, Record]) -> str:
        claim_id, words = self.arguments
        findings = {finding.claim.id: finding for finding in self.findings}
        if claim_id not in findings:
            if any(claim.id == claim_id for claim in CLAIMS):  # this copy lacks its chapter
                return ""
            raise InputError(
                f"{self.env.docname} has a card for the claim {claim_id!r}, which this book "
                "lacks: correct the id, or remove the card"
            )
        finding = findings[claim_id]
        path = self.edition.notebook(finding.claim.chapter)
        notebook = read_notebook(path)
        cell = figure_cell(notebook, words)
        image = self.cell_image(cell, "findings", claim_id)
        anchor = figure_anchor(notebook.cells.index(cell))

        title, *lines = self.content
        link = self.link(title, f"notebooks/{path.stem}", anchor)
        return f"````{{div}} finding\n{image}\n\n{link} {' '.join(lines)} {badge(finding)}\n````"


def _heading_of(claim: Claim, notebook: NotebookNode) -> str:
    """Return the last heading in the cell that has the claim's id as a tag, or an empty string."""
    headings = []
    for cell in notebook.cells:
        if claim.id in cell.metadata.get("tags", []):
            headings += re.findall(r"(?m)^##+ (.*)", cell.source)
    return headings[-1] if headings else ""


def figure_cell(notebook: NotebookNode, words: str) -> NotebookNode:
    """Return the cell of the first figure whose caption has these words.

    If none has, as when a reader has reworded the caption, return that of the first figure.
    """
    cells = [cell for cell in notebook.cells if "mystnb" in cell.metadata]
    for cell in cells:
        if words in cell.metadata.mystnb.figure.caption:
            return cell
    return cells[0]


def badge(finding: Finding) -> str:
    colour = BADGES.get(finding.verdict, "info")
    return f"{{bdg-{colour}}}`{finding.verdict}`"


def add_readers_claims(app: Sphinx, page: str, source: list[str]) -> None:
    """End the claims page with the claims of a reader's own chapters, unless it lists them."""
    if page != CLAIMS_PAGE:
        return
    arguments = re.findall(r"{verdict-table}(.*)", source[0])
    prefixes = tuple(" ".join(arguments).split())
    unlisted = [claim.id for claim in all_claims() if not claim.id.startswith(prefixes)]
    if unlisted:
        source[0] += f"\n## Added claims\n\n```{{verdict-table}} {' '.join(unlisted)}\n```\n"
