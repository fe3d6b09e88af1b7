"""The claims that the book tests, and their verdicts."""

from replicate.claims import beyond, cmc, drlim, scale
from replicate.claims.criteria import Claim, Comparison, Threshold
from replicate.claims.own import check_measurements, own_claims
from replicate.errors import InputError
from replicate.runs.chapters import chapters, is_in_library, own_chapters
from replicate.runs.parts import chapter_of

__all__ = ["Claim", "Comparison", "Threshold"]

CLAIMS = [*drlim.CLAIMS, *cmc.CLAIMS, *scale.CLAIMS, *beyond.CLAIMS]


def all_claims() -> list[Claim]:
    """Return the claims of this book's chapters: the library's, and then a reader's own."""
    names = chapters()
    claims = [claim for claim in CLAIMS if claim.chapter in names or claim.test is None]
    for chapter in own_chapters():
        for claim in own_claims(chapter):
            if any(claim.id == other.id for other in claims):
                raise InputError(
                    f"experiments/{chapter}.py repeats the claim {claim.id!r}: give it its own id"
                )
            claims.append(claim)
    return claims


def check_claims(name: str) -> None:
    """Refuse a mistake in a reader's claims, before the chapter or part of this name trains."""
    claims = [claim for claim in all_claims() if claim.test and claim.record_name == name]
    if claims and not is_in_library(chapter_of(name)):
        check_measurements(claims, name)
