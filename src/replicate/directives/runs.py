"""The tables of the page on runs: where each chapter ran, and how runs are compared."""

import string

from tabulate import tabulate

from replicate.claims.elsewhere import agreement, read_elsewhere
from replicate.claims.reports import seed_count
from replicate.claims.tolerances import KINDS
from replicate.directives.evidence import FromRecords
from replicate.records import Record
from replicate.runs.chapters import chapters
from replicate.runs.parts import all_parts

# Punctuation and line ends as HTML entities, which neither Markdown nor HTML interprets
ENTITIES = {ord(sign): f"&#{ord(sign)};" for sign in string.punctuation + "\n\r"}


class RunTable(FromRecords):
    """When, on what and for how long each chapter ran."""

    def markdown(self, records: dict[str, Record]) -> str:
        rows = []
        for name in all_parts():
            if name not in records:
                continue
            record = records[name]
            notebook = chapters()[record.chapter]
            title = f"{{doc}}`{int(notebook[:2])} </notebooks/{notebook}>`"
            if record.part:
                title += f", `{name}`"
            row = [
                title,
                f"`{record.profile}`, {seed_count(record)}",
                ", ".join(f"{data} ({source.origin})" for data, source in record.data.items()),
                f"`{record.device}`: {record.hardware}",
                f"{record.started:%Y-%m-%d}",
                f"{record.seconds / 60:.1f}",
            ]
            rows.append(row)
        return tabulate(rows, ["Chapter", "Profile", "Data", "Device", "Date", "Minutes"], "github")


class RunsElsewhere(FromRecords):
    """Each record from another machine, beside the published one of its chapter."""

    def markdown(self, records: dict[str, Record]) -> str:
        found = sorted(read_elsewhere(self.edition), key=_chapter_position)
        if not found:
            return "None yet."
        rows = [_row_from_elsewhere(record, records.get(record.name)) for record in found]
        headers = ["Chapter", "Where", "Minutes", "Beside the published run"]
        return tabulate(rows, headers, "github", disable_numparse=True)


def _chapter_position(record: Record) -> int:
    """Return the place of the record's chapter in the book. One that the book lacks comes last."""
    order = list(chapters())
    return order.index(record.chapter) if record.chapter in order else len(order)


def _row_from_elsewhere(record: Record, published: Record | None) -> list[str]:
    seeds = seed_count(record)
    software = ", ".join(f"{name} {record.versions.get(name, '?')}" for name in ("python", "torch"))
    commit = "unknown"
    if record.commit:
        commit = record.commit[:7] + record.commit[40:]  # the short hash, and any "-dirty"
    minutes = [f"{record.seconds / 60:.1f}"]
    if published:
        minutes.append(f"published: {published.seconds / 60:.1f}")
    cells = [
        [record.name, f"{record.profile}, {seeds}"],
        [f"{record.device}: {record.hardware}", software, f"commit {commit}"],
        minutes,
        agreement(record, published),
    ]
    return [_as_plain_text(lines) for lines in cells]


def _as_plain_text(lines: list[str]) -> str:
    """Join and escape a cell's lines. Other people send these records, so text must stay text."""
    return "<br>".join(line.translate(ENTITIES) for line in lines)


class ToleranceTable(FromRecords):
    """How far each kind of measurement may move."""

    def markdown(self, records: dict[str, Record]) -> str:
        rows = [[kind.label, str(kind.floor), str(kind.single)] for kind in KINDS]
        headers = ["Kind of measurement", "Floor of the spread", "Tolerance of a single value"]
        return tabulate(rows, headers, "github", disable_numparse=True)
