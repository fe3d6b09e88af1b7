"""The claims that the book tests, and their verdicts."""

from replicate.claims import cmc, drlim

__all__: list[str] = []

CLAIMS = [*drlim.CLAIMS, *cmc.CLAIMS]
