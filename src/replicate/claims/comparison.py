"""Setting a run beside the published edition: its verdicts, and every number."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from statistics import fmean

from replicate.claims.tolerances import is_compared, tolerance
from replicate.claims.verdicts import Finding, judge_all
from replicate.records import Record

Records = Mapping[str, Record]  # by chapter


@dataclass(frozen=True)
class Number:
    chapter: str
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
    """The means of each chapter that both have run on the same profile."""
    found = [
        (old, new, name)
        for chapter, new in fresh.items()
        if (old := published.get(chapter)) and old.profile == new.profile
        for name in filter(is_compared, old.names)
    ]
    numbers = []
    for old, new, name in found:
        now = new.values(name) if name in new.names else []
        most = tolerance(name, old.values(name), len(now) or 1, len(found), same_data(old, new))
        numbers.append(Number(old.chapter, name, old.mean(name), fmean(now) if now else None, most))
    return numbers


def same_data(first: Record, second: Record) -> bool:
    ours, theirs = ({n: source.checksum for n, source in r.data.items()} for r in (first, second))
    return ours == theirs


def has_changed(old: Finding, new: Finding) -> bool:
    """Too few seeds give no verdict, which is not another verdict."""
    return bool(new.measured) and old.verdict != new.verdict and not new.lacks_seeds


class Changes:
    """What differs between the published records and a run's."""

    def __init__(self, published: Records, fresh: Records) -> None:
        self.published, self.fresh = published, fresh
        self.findings = list(zip(judge_all(published), judge_all(fresh), strict=True))
        self.changed = [new.claim.id for old, new in self.findings if has_changed(old, new)]
        self.numbers = compare_numbers(published, fresh)
        self.moved = [number for number in self.numbers if number.moved]

    def as_json(self) -> str:
        verdicts = [
            {"id": old.claim.id, "published": old.verdict, "now": new.verdict}
            | {"changed": has_changed(old, new)}
            for old, new in self.findings
        ]
        numbers = [asdict(number) | {"moved": number.moved} for number in self.numbers]
        return json.dumps({"verdicts": verdicts, "numbers": numbers}, indent=1)

    def as_text(self) -> str:
        lines = [line for pair in self.findings for line in self._claim_lines(*pair)]
        for chapter, new in self.fresh.items():
            if (old := self.published.get(chapter)) and old.profile != new.profile:
                lines.append(f"{chapter} was published on {old.profile}, so only verdicts compare")
            elif old and not same_data(old, new):
                lines.append(f"{chapter} ran on other data, so its tolerances are wider")
        lines += [f"MOVED {number}" for number in self.moved]
        lines.append(f"Numbers beyond their tolerance: {len(self.moved)} of {len(self.numbers)}")
        return "\n".join([*lines, f"Verdicts changed: {len(self.changed)}"])

    def _claim_lines(self, old: Finding, new: Finding) -> list[str]:
        if not new.measured:
            return [f"{old.claim.id}: not run here; published as {old.verdict}"]
        if has_changed(old, new):
            lines = [f"{old.claim.id}: CHANGED from {old.verdict} to {new.verdict}"]
        elif new.lacks_seeds:
            lines = [f"{old.claim.id}: a verdict {new.reason}; published as {old.verdict}"]
        else:
            lines = [f"{old.claim.id}: still {new.verdict}"]
        if new.stale and not new.lacks_seeds:
            lines.append(f"    this run is {new.doubt}: {new.stale}")
        for name, before in old.measured.items():
            after = new.measured[name]
            largest = max(abs(a - b) for a, b in zip(after, before, strict=False))
            moved = f"no seed moved by more than {largest:.2g}" if largest else "identical"
            lines.append(f"    {name}: {fmean(before):.4g} -> {fmean(after):.4g} ({moved})")
        return lines
