"""Judging claims by run records."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from replicate.claims import all_claims
from replicate.claims.criteria import Claim
from replicate.records import Record
from replicate.runs.staleness import UNCHECKED, prepare_checks, staleness

NOT_JUDGED, NOT_RUN = "not judged", "not run"
FEW_SEEDS = "needs {} seeds"


@dataclass(frozen=True)
class Finding:
    claim: Claim
    verdict: str
    reason: str
    profile: str | None = None
    seeds: list[int] = field(default_factory=list)
    measured: dict[str, list[float]] = field(default_factory=dict)
    stale: str | None = None
    controls: dict[str, list[float]] = field(default_factory=dict)  # by label

    @property
    def doubt(self) -> str:
        return "unchecked" if self.stale == UNCHECKED else "stale"

    @property
    def lacks_seeds(self) -> bool:
        return self.reason == FEW_SEEDS.format(self.claim.seeds)


def judge(claim: Claim, record: Record | None, check_code: bool = True) -> Finding:
    if claim.test is None:
        return Finding(claim, NOT_RUN, claim.criterion)
    if record is None:
        return Finding(claim, NOT_RUN, "its chapter has no record")
    if lacking := set(claim.test.names) - (present := set(record.names)):
        return Finding(claim, NOT_RUN, f"its chapter's record lacks {min(lacking)}")
    measured = {name: record.values(name) for name in claim.test.names}
    seeds = record.seeds[: min(map(len, measured.values()))]
    if record.profile == "quick":
        verdict, reason = NOT_JUDGED, "the quick profile is too small"
    elif record.settings.get("held_out") == "validation":
        verdict, reason = NOT_JUDGED, "scored on validation data"
    elif len(seeds) < claim.seeds:
        verdict, reason = NOT_JUDGED, FEW_SEEDS.format(claim.seeds)
    else:
        verdict, reason = claim.test.verdict(measured), claim.test.evidence(measured)
    controls = {k: record.values(name) for k, name in claim.controls.items() if name in present}
    stale = staleness(record) if check_code else None
    return Finding(claim, verdict, reason, record.profile, seeds, measured, stale, controls)


def judge_all(records: Mapping[str, Record]) -> list[Finding]:
    claims = all_claims()
    prepare_checks(records[name] for name in records.keys() & {c.chapter for c in claims})
    return [judge(claim, records.get(claim.chapter)) for claim in claims]


def judge_chapter(record: Record) -> list[Finding]:
    return [judge(claim, record) for claim in all_claims() if claim.chapter == record.chapter]
