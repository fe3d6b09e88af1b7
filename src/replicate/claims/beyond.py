"""Claims about what came after the two papers."""

from functools import partial

from replicate.claims.cmc import more_accurate
from replicate.claims.criteria import Claim, ComparisonAndThreshold, Threshold

COLLAPSED = 0.1  # the RMS radius of unit vectors
claim = partial(
    Claim,
    confirmatory=True,
    controls={"untrained": "untrained_probe", "untrained, radius": "untrained_radius"},
)
CLAIMS = [
    claim(
        "beyond.stop_gradient",
        "collapse",
        "A predictor and a stopped gradient can take the place of the push.",
        "With no negatives, SimSiam gives a better linear probe than an untrained encoder. "
        "Without the stop it collapses: its unit embeddings have an RMS radius under 0.1.",
        ComparisonAndThreshold(
            more_accurate(("simsiam_probe", "untrained_probe")),
            Threshold(("no_stop_radius", "<", COLLAPSED)),
        ),
    ),
    claim(
        "beyond.variance",
        "collapse",
        "A variance term can take the place of the push.",
        "VICReg gives a better linear probe than an untrained encoder. Without its variance term "
        "it collapses: its unit embeddings have an RMS radius under 0.1.",
        ComparisonAndThreshold(
            more_accurate(("vicreg_probe", "untrained_probe")),
            Threshold(("no_variance_radius", "<", COLLAPSED)),
        ),
    ),
]
