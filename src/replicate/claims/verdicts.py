"""Judging claims by run records."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from replicate.claims import CLAIMS
from replicate.claims.criteria import Claim
from replicate.experiments.conduct import staleness
from replicate.records import Record

NOT_JUDGED, NOT_RUN = "not judged", "not run"


@dataclass(frozen=True)
class Finding:
    claim: Claim
    verdict: str
    reason: str
    profile: str | None = None
    seeds: list[int] = field(default_factory=list)
    measured: dict[str, list[float]] = field(default_factory=dict)
    stale: str | None = None


def judge(claim: Claim, record: Record | None) -> Finding:
    if claim.test is None:
        return Finding(claim, NOT_RUN, claim.criterion)
    if record is None:
        return Finding(claim, NOT_RUN, "its chapter has no record")
    measured = {name: record.values(name) for name in claim.test.names}
    seeds = record.seeds[: min(map(len, measured.values()))]
    if record.profile == "quick":
        verdict, reason = NOT_JUDGED, "the quick profile is too small"
    elif record.settings.get("held_out") == "validation":
        verdict, reason = NOT_JUDGED, "scored on validation data"
    elif len(seeds) < claim.seeds:
        verdict, reason = NOT_JUDGED, f"needs {claim.seeds} seeds"
    else:
        verdict, reason = claim.test.verdict(measured), claim.test.evidence(measured)
    return Finding(claim, verdict, reason, record.profile, seeds, measured, staleness(record))


def judge_all(records: Mapping[str, Record]) -> list[Finding]:
    return [judge(claim, records.get(claim.chapter)) for claim in CLAIMS]


def judge_chapter(record: Record) -> list[Finding]:
    return [judge(claim, record) for claim in CLAIMS if claim.chapter == record.chapter]
