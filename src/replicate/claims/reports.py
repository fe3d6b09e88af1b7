"""Findings as text, JSON and Markdown."""

import json
from collections.abc import Sequence
from statistics import fmean

from tabulate import tabulate

from replicate.claims.criteria import KINDS, Claim
from replicate.claims.verdicts import Finding
from replicate.records import Record


def by_kind(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    """Group the findings under the title of each kind of claim.

    Kinds are never pooled, since a theorem that holds says nothing about a paper.
    """
    groups = {}
    for kind, title in KINDS.items():
        group = [finding for finding in findings if finding.claim.kind == kind]
        if group:
            groups[title] = group
    return groups


def labels_of(claim: Claim) -> list[str]:
    """Return the claim's kind, the paper's result that it tests, and its standing."""
    labels = [claim.kind]
    if claim.paper_result:
        labels.append(claim.paper_result)
    if claim.test:
        labels.append("confirmatory" if claim.confirmatory else "exploratory")
    return labels


def values_of(finding: Finding) -> list[str]:
    """Return a line for each measurement, with every seed's value."""
    lines = []
    for name, values in finding.measured.items():
        numbers = ", ".join(f"{value:.3g}" for value in values)
        lines.append(f"`{name}` {numbers}")
    return lines


def controls_of(finding: Finding) -> list[str]:
    """Return a line for each score that the controls were given, with their means."""
    means: dict[tuple[str, int], list[str]] = {}  # by the score and its number of seeds
    for label, values in finding.controls.items():
        prefix = label.lower().replace(" ", "_") + "_"
        score = finding.claim.controls[label].removeprefix(prefix)
        means.setdefault((score, len(values)), []).append(f"{label} {fmean(values):.3g}")
    lines = []
    for (score, seeds), parts in means.items():
        basis = f"mean of {seeds} seeds" if seeds > 1 else "one seed"
        lines.append(f"`{score}`, {basis}: {', '.join(parts)}")
    return lines


def as_json(findings: Sequence[Finding]) -> str:
    rows = [
        {
            "id": finding.claim.id,
            "kind": finding.claim.kind,
            "paper_result": finding.claim.paper_result,
            "confirmatory": finding.claim.confirmatory,
            "verdict": finding.verdict,
            "profile": finding.profile,
            "seeds": finding.seeds,
            "measured": finding.measured,
            "reason": finding.reason,
            "stale": finding.stale,
            "controls": finding.controls,
        }
        for finding in findings
    ]
    return json.dumps(rows, indent=1)


def as_text(findings: Sequence[Finding]) -> str:
    """Return a table for the terminal, with each claim's verdict and means."""
    rows = []
    for finding in findings:
        notes = [f"{name} {fmean(values):.3g}" for name, values in finding.measured.items()]
        notes.append(finding.reason)
        notes += [f"control {text.replace('`', '')}" for text in controls_of(finding)]
        if finding.stale:
            notes.append(f"{finding.stale_label.upper()}: {finding.stale}")
        rows.append([finding.claim.id, finding.verdict, finding.profile or "", "; ".join(notes)])
    return tabulate(rows, ["claim", "verdict", "profile", "mean over seeds"])


def as_markdown(findings: Sequence[Finding]) -> str:
    """Return a table of each claim with its criterion, every seed's value, and its verdict."""
    rows = []
    for finding in findings:
        claim = finding.claim
        labels = ", ".join(labels_of(claim))
        statement = [f"`{claim.id}` ({labels})", f"**{claim.statement}**", claim.criterion]
        values = values_of(finding)
        values += [f"*Control* {text}" for text in controls_of(finding)]
        verdict = [f"**{finding.verdict}**"]
        if claim.test:
            verdict.insert(0, finding.reason)
        if finding.stale:
            verdict.append(f"**{finding.stale_label}**: {finding.stale}")
        rows.append(["<br>".join(lines) for lines in (statement, values, verdict)])
    return tabulate(rows, ["Claim and criterion", "Each seed", "Verdict"], "github")


def seed_count(record: Record) -> str:
    """Return how many seeds the run has, in words."""
    count = len(record.seeds)
    return f"{count} seeds" if count > 1 else "one seed"
