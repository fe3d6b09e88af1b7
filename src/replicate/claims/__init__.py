"""The claims that the book tests, and their verdicts."""

from replicate.claims import drlim

__all__: list[str] = []

CLAIMS = [*drlim.CLAIMS]
