"""The page on the papers' results: our picture, our numbers and our verdict for each."""

from tabulate import tabulate

from replicate.claims.reports import labels_of
from replicate.directives.anchors import figure_anchor
from replicate.directives.evidence import CLAIMS_PAGE, FromRecords, badge, figure_cell
from replicate.errors import InputError
from replicate.publishing.notebook_file import read_notebook
from replicate.records import Record
from replicate.runs.chapters import chapters


class Counterpart(FromRecords):
    """A figure of a chapter. The arguments are the chapter, and words from the figure's caption."""

    required_arguments = 2
    final_argument_whitespace = True

    def markdown(self, records: dict[str, Record]) -> str:
        chapter, words = self.arguments
        if chapter not in chapters():  # a reader has removed it from their copy
            return ""
        path = self.edition.notebook(chapter)
        notebook = read_notebook(path)
        cell = figure_cell(notebook, words)
        anchor = figure_anchor(notebook.cells.index(cell))
        image = self.cell_image(cell, "counterparts", f"{chapter} {words}")
        # With a plain space, link_chapters would put a second link inside this one.
        link = self.link(f"chapter&nbsp;{int(path.stem[:2])}", f"notebooks/{path.stem}", anchor)
        return f"````{{div}} counterpart\n{image}\n\nOurs, from {link}.\n````"


class BesidePaper(FromRecords):
    """A table of the paper's percentages beside ours. The argument says what they measure.

    Each line is "label | the paper's value | record:measurement". Either value may be empty.
    """

    required_arguments = 1
    final_argument_whitespace = True
    has_content = True

    def markdown(self, records: dict[str, Record]) -> str:
        rows = []
        for line in self.content:
            cells = [cell.strip() for cell in line.split("|")]
            if len(cells) != 3:
                raise InputError(f"{self.env.docname} has the row {line!r}: give it three cells")
            label, theirs, measurement = cells
            rows.append([label, theirs or "none", _percentage(measurement, records)])
        headers = [f"{self.arguments[0]} (%)", "The paper", "Ours"]
        return tabulate(rows, headers, "github", disable_numparse=True)


def _percentage(measurement: str, records: dict[str, Record]) -> str:
    """Return the mean of a "record:measurement" as a percentage, and say if it has one seed."""
    record_name, _, name = measurement.partition(":")
    record = records.get(record_name)
    if record is None or name not in record.names:
        return "not run"
    text = f"{100 * record.mean(name):.1f}"
    if len(record.values(name)) == 1:
        text += " (one seed)"
    return text


class VerdictList(FromRecords):
    """The claims whose ids are the arguments, each with its effect and its verdict."""

    required_arguments = 1
    final_argument_whitespace = True

    def markdown(self, records: dict[str, Record]) -> str:
        findings = {finding.claim.id: finding for finding in self.findings}
        lines = []
        for claim_id in self.arguments[0].split():
            if claim_id not in findings:  # a reader has removed its chapter from their copy
                continue
            finding = findings[claim_id]
            claim = finding.claim
            link = self.link(claim_id, CLAIMS_PAGE, claim_id)
            result = finding.reason[0].upper() + finding.reason[1:].removesuffix(".")
            labels = ", ".join(labels_of(claim))
            lines.append(f"- **{claim.statement}** {result}. {badge(finding)} ({link}: {labels})")
        return "\n".join(lines)
