"""The claims of a reader's own chapter, and the mistakes in them that show before any training."""

import re
from collections.abc import Iterable, Mapping

from replicate.claims.criteria import Claim, Comparison, Threshold
from replicate.errors import InputError
from replicate.runs.chapters import experiment
from replicate.runs.dry_run import measurement_names

NUMBER = re.compile(r"\d[\d.]*(e[-+]?\d+)?")


def own_claims(chapter: str) -> list[Claim]:
    """Return the ``CLAIMS`` of a reader's chapter, or refuse one that is wrongly written."""
    claims = getattr(experiment(chapter), "CLAIMS", [])
    if not isinstance(claims, list | tuple) or not _are_all(Claim, claims):
        raise InputError(
            f"CLAIMS in experiments/{chapter}.py is not a list of claims: "
            "write CLAIMS = [Claim(...)]"
        )
    for claim in claims:
        _check_fields(claim, chapter)
    return list(claims)


def _check_fields(claim: Claim, chapter: str) -> None:
    if claim.test is None:  # no record judges it
        return
    subject = _subject(claim, chapter)
    if claim.chapter != chapter:
        raise InputError(f"{subject} names the chapter {claim.chapter!r}: write {chapter!r}")
    parts = getattr(experiment(chapter), "PARTS", {})
    if claim.part is not None and claim.part not in parts:
        choices = [f"part={part!r}" for part in [*parts, None]]
        raise InputError(
            f"{subject} names the part {claim.part!r}, which is not in PARTS: "
            f"write {' or '.join(choices)}"
        )
    if not isinstance(claim.test, Threshold | Comparison) or not _are_all(str, claim.test.names):
        raise InputError(
            f"{subject} has no test of named measurements: "
            'write Comparison(("higher", "lower")) or Threshold(("accuracy", ">=", 0.9))'
        )
    controls = claim.controls
    if not isinstance(controls, Mapping) or not _are_all(str, [*controls, *controls.values()]):
        raise InputError(
            f"{subject} has controls={controls!r}: give each label the name of one measurement, "
            'as in controls={"untrained": "untrained_accuracy"}'
        )


def check_measurements(claims: list[Claim], name: str) -> None:
    """Refuse a claim whose test or controls name something that the part does not measure.

    A number in a name, as in "step400_probe", may come from a setting that the dry run has made
    smaller. So names that differ only in their numbers count as the same.
    """
    measured = measurement_names(name)
    if measured is None:
        return
    known = {NUMBER.sub("0", measurement) for measurement in measured}
    for claim in claims:
        assert claim.test is not None
        wanted = {"test": claim.test.names, "controls": list(claim.controls.values())}
        for field, measurements in wanted.items():
            for measurement in measurements:
                if NUMBER.sub("0", measurement) not in known:
                    raise InputError(
                        f"{_subject(claim, claim.chapter)} names {measurement!r} in its {field}, "
                        f"but a short run of {name} on the stand-ins does not measure that: "
                        f"return it from measure, or choose from {', '.join(measured)}"
                    )


def _subject(claim: Claim, chapter: str) -> str:
    return f"the claim {claim.id!r} in experiments/{chapter}.py"


def _are_all(kind: type, values: Iterable[object]) -> bool:
    return all(isinstance(value, kind) for value in values)
