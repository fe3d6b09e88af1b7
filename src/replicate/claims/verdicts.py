"""Judging claims by run records."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from replicate.claims import all_claims
from replicate.claims.criteria import Claim
from replicate.records import Record, read_record
from replicate.runs.editions import Edition
from replicate.runs.staleness import UNCHECKED, prepare_checks, staleness

NOT_JUDGED = "not judged"
NOT_RUN = "not run"
FEW_SEEDS = "needs {} seeds"


@dataclass(frozen=True)
class Finding:
    """A claim's verdict, with the measurements behind it."""

    claim: Claim
    verdict: str
    reason: str
    profile: str | None = None
    seeds: list[int] = field(default_factory=list)
    measured: dict[str, list[float]] = field(default_factory=dict)
    stale: str | None = None  # why today's code might not give this record
    controls: dict[str, list[float]] = field(default_factory=dict)  # by label

    @property
    def stale_label(self) -> str:
        """Return the word that reports put before ``stale``."""
        return "unchecked" if self.stale == UNCHECKED else "stale"

    @property
    def lacks_seeds(self) -> bool:
        return self.reason == FEW_SEEDS.format(self.claim.seeds)


def judge(claim: Claim, record: Record | None, check_code: bool = True) -> Finding:
    """Return the verdict on a claim, given its chapter's record.

    With ``check_code``, the finding also says whether the record is stale.
    """
    if claim.test is None:
        return Finding(claim, NOT_RUN, claim.criterion)
    if record is None:
        return Finding(claim, NOT_RUN, f"{claim.record_name} has no record")
    missing = set(claim.test.names) - set(record.names)
    if missing:
        return Finding(claim, NOT_RUN, f"its chapter's record lacks {min(missing)}")

    measured = {name: record.values(name) for name in claim.test.names}
    seed_count = min(len(values) for values in measured.values())
    reason = _why_not_judged(claim, record, seed_count)
    if reason:
        verdict = NOT_JUDGED
    else:
        verdict = claim.test.verdict(measured)
        reason = claim.test.evidence(measured)
        missing_controls = [name for name in claim.controls.values() if name not in record.names]
        if missing_controls:
            reason += f"; of its controls, the record lacks {', '.join(missing_controls)}"
    controls = {
        label: record.values(name) for label, name in claim.controls.items() if name in record.names
    }
    return Finding(
        claim,
        verdict,
        reason,
        profile=record.profile,
        seeds=record.seeds[:seed_count],
        measured=measured,
        stale=staleness(record) if check_code else None,
        controls=controls,
    )


def _why_not_judged(claim: Claim, record: Record, seed_count: int) -> str | None:
    if record.profile == "quick":
        return "the quick profile is too small"
    if record.settings.get("held_out") == "validation":
        return "scored on validation data"
    if seed_count < claim.seeds:
        return FEW_SEEDS.format(claim.seeds)
    return None


def judge_all(records: Mapping[str, Record]) -> list[Finding]:
    """Return a finding for every claim of the book, from records by name."""
    claims = all_claims()
    names_with_claims = {claim.record_name for claim in claims}
    prepare_checks(record for name, record in records.items() if name in names_with_claims)
    return [judge(claim, records.get(claim.record_name)) for claim in claims]


def judge_record(record: Record) -> list[Finding]:
    """Return a finding for each claim that this record decides."""
    return [judge(claim, record) for claim in all_claims() if claim.record_name == record.name]


def judge_chapter(record: Record, edition: Edition) -> list[Finding]:
    """Return a finding for each claim of the record's chapter, with the edition's other parts."""
    parts = [read_record(path) for path in edition.part_records(record.chapter)]
    records = {part.name: part for part in [*parts, record]}
    claims = [claim for claim in all_claims() if claim.chapter == record.chapter]
    return [judge(claim, records.get(claim.record_name)) for claim in claims]
