"""Findings as text, JSON and Markdown."""

import json
from collections.abc import Sequence
from statistics import fmean

from tabulate import tabulate

from replicate.claims.criteria import KINDS
from replicate.claims.verdicts import Finding


def as_json(findings: Sequence[Finding]) -> str:
    fields = ("verdict", "profile", "seeds", "measured", "reason", "stale", "controls")
    rows = [
        {"id": f.claim.id, "kind": f.claim.kind} | {name: getattr(f, name) for name in fields}
        for f in findings
    ]
    return json.dumps(rows, indent=1)


def by_kind(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    """Under each kind's title. A theorem that holds says nothing of a paper, so none are pooled."""
    groups = {title: [f for f in findings if f.claim.kind == kind] for kind, title in KINDS.items()}
    return {title: group for title, group in groups.items() if group}


def controls_of(finding: Finding) -> list[str]:
    """For each measurement that the controls share, their means."""
    groups: dict[tuple[str, int], list[str]] = {}
    for label, values in finding.controls.items():
        score = finding.claim.controls[label].removeprefix(label.lower().replace(" ", "_") + "_")
        groups.setdefault((score, len(values)), []).append(f"{label} {fmean(values):.3g}")
    return [
        f"`{score}`, {f'mean of {seeds} seeds' if seeds > 1 else 'one seed'}: {', '.join(parts)}"
        for (score, seeds), parts in groups.items()
    ]


def as_text(findings: Sequence[Finding]) -> str:
    rows = []
    for finding in findings:
        means = [f"{name} {fmean(values):.3g}" for name, values in finding.measured.items()]
        stale = [f"{finding.doubt.upper()}: {finding.stale}"] if finding.stale else []
        controls = [f"control {text.replace('`', '')}" for text in controls_of(finding)]
        notes = "; ".join([*means, finding.reason, *controls, *stale])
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
                f"`{claim.id}` ({claim.kind})<br>**{claim.statement}**<br>{claim.criterion}",
                "<br>".join(values + [f"*Control* {text}" for text in controls_of(finding)]),
                f"**{finding.verdict}**" + (f"<br>{finding.reason}" if claim.test else "") + stale,
            ]
        )
    return tabulate(rows, ["Claim and criterion", "Each seed", "Verdict"], "github")
