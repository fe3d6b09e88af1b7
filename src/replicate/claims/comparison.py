"""Setting a run beside the published edition: its verdicts, its numbers and its signatures."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean

from replicate.claims.tolerances import is_compared, tolerance
from replicate.claims.verdicts import NOT_JUDGED, Finding, judge_all
from replicate.records import Record
from replicate.runs.signature import agree

Records = Mapping[str, Record]  # by name, such as "mnist" or "mnist.even"


@dataclass(frozen=True)
class Number:
    """The mean of one measurement, as published and in the new run."""

    chapter: str  # or its part, such as "mnist.even"
    name: str
    published: float
    now: float | None  # None: the run lacks it
    tolerance: float

    @property
    def moved(self) -> bool:
        return self.now is None or abs(self.now - self.published) > self.tolerance

    def __str__(self) -> str:
        now = "missing" if self.now is None else f"{self.now:.4g}"
        change = f"{self.published:.4g} -> {now}"
        return f"{self.chapter} {self.name}: {change} (tolerance {self.tolerance:.2g})"


def compare_numbers(published: Records, fresh: Records) -> list[Number]:
    """Compare the means of each chapter that both have run on the same profile."""
    comparable = []
    for chapter, new in fresh.items():
        old = published.get(chapter)
        if old and old.profile == new.profile:
            comparable += [(old, new, name) for name in old.names if is_compared(name)]
    return [_compare_number(old, new, name, len(comparable)) for old, new, name in comparable]


def _compare_number(old: Record, new: Record, name: str, number_count: int) -> Number:
    if name in new.names:
        now = new.mean(name)
        seeds = len(new.values(name))
    else:
        now = None
        seeds = 1
    allowed = tolerance(name, old.values(name), seeds, number_count, same_data(old, new))
    return Number(old.name, name, old.mean(name), now, allowed)


def other_signatures(published: Records, fresh: Records) -> list[str]:
    """Return the chapters whose code behaves otherwise in the run than it did when published."""
    chapters = []
    for chapter, new in fresh.items():
        old = published.get(chapter)
        if old is None or old.profile != new.profile or old.signature is None:
            continue
        if new.signature is None or not agree(old.signature, new.signature):
            chapters.append(chapter)
    return chapters


def same_data(first: Record, second: Record) -> bool:
    return _checksums(first) == _checksums(second)


def _checksums(record: Record) -> dict[str, str]:
    return {name: source.checksum for name, source in record.data.items()}


def has_changed(old: Finding, new: Finding) -> bool:
    """Return whether the new run gives another verdict.

    A run that lacks the claim's measurements, or has too few seeds, gives no verdict at all. A
    claim with no published run has none to change.
    """
    if not old.measured or not new.measured or new.lacks_seeds:
        return False
    return old.verdict != new.verdict


class Changes:
    """What differs between the published records and a run's.

    ``kept`` names the chapters for which the run copied the published record.
    """

    def __init__(self, published: Records, fresh: Records, kept: Sequence[str] = ()) -> None:
        self.kept = list(kept)
        self.published = published
        self.fresh = fresh
        self.findings = list(zip(judge_all(published), judge_all(fresh), strict=True))
        self.changed = [new.claim.id for old, new in self.findings if has_changed(old, new)]
        self.numbers = compare_numbers(published, fresh)
        self.moved = [number for number in self.numbers if number.moved]
        self.other_code = other_signatures(published, fresh)

    def fails(self, strict: bool) -> bool:
        """Say whether the run fails to reproduce the published edition.

        A verdict that is close can flip in a faithful run, so a flip alone is no failure.
        """
        if self.kept or (strict and (self.moved or self.other_code)):
            return True
        flipped = [new for old, new in self.findings if has_changed(old, new)]
        return not all(map(self._is_within_tolerances, flipped))

    def _is_within_tolerances(self, finding: Finding) -> bool:
        """Say whether it got a verdict, from numbers that were compared and did not move."""
        name = finding.claim.record_name
        numbers = [number for number in self.numbers if number.chapter == name]
        moved = [number for number in numbers if number.moved and number.name in finding.measured]
        return finding.verdict != NOT_JUDGED and bool(numbers) and not moved

    def as_json(self) -> str:
        verdicts = [
            {
                "id": old.claim.id,
                "published": old.verdict,
                "now": new.verdict,
                "changed": has_changed(old, new),
            }
            for old, new in self.findings
        ]
        numbers = [asdict(number) | {"moved": number.moved} for number in self.numbers]
        report = {
            "verdicts": verdicts,
            "numbers": numbers,
            "other_code": self.other_code,
            "kept": self.kept,
        }
        return json.dumps(report, indent=1)

    def as_text(self) -> str:
        lines = []
        for old, new in self.findings:
            lines += _claim_lines(old, new)
            if has_changed(old, new) and self._is_within_tolerances(new):
                lines.append("    the verdict is close: its numbers are within their tolerances")
        lines += self._caveats()
        for chapter in self.kept:
            lines.append(
                f"NOTHING REPRODUCED in {chapter}: its last run kept the published record, and "
                "trained no seed. Run it without --keep-record"
            )
        for chapter in self.other_code:
            lines.append(f"OTHER CODE in {chapter}: its signature is not the published one")
        lines += [f"MOVED {number}" for number in self.moved]
        lines.append(f"Numbers beyond their tolerance: {len(self.moved)} of {len(self.numbers)}")
        lines.append(f"Verdicts changed: {len(self.changed)}")
        return "\n".join(lines)

    def _caveats(self) -> list[str]:
        """Return a line for each chapter that ran on another profile, or on other data."""
        lines = []
        for chapter, new in self.fresh.items():
            old = self.published.get(chapter)
            if old is None:
                continue
            if old.profile != new.profile:
                lines.append(f"{chapter} was published on {old.profile}, so only verdicts compare")
            elif not same_data(old, new):
                lines.append(f"{chapter} ran on other data, so its tolerances are wider")
        return lines


def _claim_lines(old: Finding, new: Finding) -> list[str]:
    """Return a line on the claim's verdict, and one on each of its measurements."""
    if not new.measured:
        return [f"{old.claim.id}: not run here; published as {old.verdict}"]
    if not old.measured:
        lines = [f"{old.claim.id}: {new.verdict}; no run is published"]
    elif has_changed(old, new):
        lines = [f"{old.claim.id}: CHANGED from {old.verdict} to {new.verdict}"]
    elif new.lacks_seeds:
        lines = [f"{old.claim.id}: a verdict {new.reason}; published as {old.verdict}"]
    else:
        lines = [f"{old.claim.id}: still {new.verdict}"]
    if new.stale and not new.lacks_seeds:
        lines.append(f"    this run is {new.stale_label}: {new.stale}")
    for name, before in old.measured.items():
        after = new.measured[name]
        largest = max(abs(now - then) for now, then in zip(after, before, strict=False))
        moved = f"no seed moved by more than {largest:.2g}" if largest else "identical"
        lines.append(f"    {name}: {fmean(before):.4g} -> {fmean(after):.4g} ({moved})")
    return lines
