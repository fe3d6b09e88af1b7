"""Findings as text, JSON and Markdown."""

import json
from collections.abc import Mapping, Sequence
from statistics import fmean

from tabulate import tabulate

from replicate.claims.verdicts import Finding, judge_all
from replicate.records import Record


def as_json(findings: Sequence[Finding]) -> str:
    fields = ("verdict", "profile", "seeds", "measured", "reason", "stale")
    rows = [{"id": f.claim.id} | {name: getattr(f, name) for name in fields} for f in findings]
    return json.dumps(rows, indent=1)


def as_text(findings: Sequence[Finding]) -> str:
    rows = []
    for finding in findings:
        means = [f"{name} {fmean(values):.3g}" for name, values in finding.measured.items()]
        stale = [f"{finding.doubt.upper()}: {finding.stale}"] if finding.stale else []
        notes = "; ".join([*means, finding.reason, *stale])
        rows.append([finding.claim.id, finding.verdict, finding.profile or "", notes])
    return tabulate(rows, ["claim", "verdict", "profile", "mean over seeds"])


def as_markdown(findings: Sequence[Finding]) -> str:
    """Each claim with its criterion, every seed's value, and its verdict."""
    rows = []
    for finding in findings:
        claim = finding.claim
        values = [
            f"`{name}` " + ", ".join(f"{value:.3g}" for value in per_seed)
            for name, per_seed in finding.measured.items()
        ]
        stale = f"<br>**{finding.doubt}**: {finding.stale}" if finding.stale else ""
        rows.append(
            [
                f"`{claim.id}`<br>**{claim.statement}**<br>{claim.criterion}",
                "<br>".join(values),
                f"**{finding.verdict}**" + (f"<br>{finding.reason}" if claim.test else "") + stale,
            ]
        )
    return tabulate(rows, ["Claim and criterion", "Each seed", "Verdict"], "github")


def what_moved(published: Mapping[str, Record], fresh: Mapping[str, Record]) -> tuple[str, int]:
    """A report, claim by claim, and the number of verdicts that differ."""
    lines, changed = [], 0
    for old, new in zip(judge_all(published), judge_all(fresh), strict=True):
        claim = old.claim
        if not new.measured:
            lines.append(f"{claim.id}: not run here; published as {old.verdict}")
            continue
        changed += old.verdict != new.verdict
        same = f"still {new.verdict}"
        change = f"CHANGED from {old.verdict} to {new.verdict}"
        lines.append(f"{claim.id}: {same if old.verdict == new.verdict else change}")
        if new.stale:
            lines.append(f"    this run is {new.doubt}: {new.stale}")
        if not old.measured:
            continue
        if _checksums(published[claim.chapter]) != _checksums(fresh[claim.chapter]):
            lines.append("    the data differ from the published run's, so only verdicts compare")
            continue
        for name, after in new.measured.items():
            before = old.measured[name]
            largest = max(abs(a - b) for a, b in zip(after, before, strict=False))
            moved = f"no seed moved by more than {largest:.2g}" if largest else "identical"
            lines.append(f"    {name}: {fmean(before):.4g} -> {fmean(after):.4g} ({moved})")
    return "\n".join(lines), changed


def _checksums(record: Record) -> dict[str, str]:
    return {name: source.checksum for name, source in record.data.items()}
