"""CMC's claims. The criteria were fixed before any run. Never move one after seeing a result."""

from replicate.claims.criteria import Claim, Comparison, Threshold

CLAIMS = [
    Claim(
        "cmc.mi.bound",
        "infonce",
        "InfoNCE gives a lower bound on mutual information, capped at log(k + 1).",
        "For Gaussians that share 0, 2, ..., 10 nats, with 16, 128 and 1,024 candidates, the bound "
        "on fresh samples is at most min(I, log(k + 1)) plus 4 standard errors, and within 0.25 "
        "nats of the oracle critic's.",
        Threshold(("bound_excess", "<=", 0), ("oracle_gap", "<=", 0.25)),
        seeds=3,
    ),
    Claim(
        "cmc.mi.ratio",
        "infonce",
        "The trained critic is the density ratio.",
        "At 2, 4 and 6 nats, its scores against the true log ratio, both centred per anchor, have "
        "a correlation of at least 0.95 and a slope from 0.85 to 1.15.",
        Threshold(
            *((f"dot_correlation_{nats}", ">=", 0.95) for nats in (2, 4, 6)),
            *((f"dot_slope_{nats}", ">=", 0.85) for nats in (2, 4, 6)),
            *((f"dot_slope_{nats}", "<=", 1.15) for nats in (2, 4, 6)),
        ),
        seeds=3,
    ),
    Claim(
        "cmc.mi.processing",
        "infonce",
        "Embeddings share no more information than the views that they come from.",
        "For linear encoders of width 1, 2, 5 and 20, the bound is at most I(z1; z2), which is at "
        "most I(v1; v2), within 4 standard errors.",
        Threshold(("linear_bound_excess", "<=", 0), ("linear_information_excess", "<=", 0)),
        seeds=3,
    ),
    Claim(
        "cmc.stl10.probe",
        "stl10",
        "Contrasting lightness with colour learns features that separate objects.",
        "A linear probe is at least 10 points above that on untrained encoders.",
        Threshold(("probe_gain", ">=", 0.10)),
        seeds=3,
    ),
    Claim(
        "cmc.predictive",
        "stl10",
        "Contrasting the views gives better features than predicting one from the other.",
        "The linear probe is better, with equal data, encoders and steps.",
        Comparison(("probe", "predictive_probe")),
        seeds=3,
    ),
]

# Claims that this edition does not test: the id, the statement, and why not.
NO_CHAPTER = "This edition has no experiment for it."
UNTESTED = [
    ("cmc.negatives", "More negatives give better features.", NO_CHAPTER),
    ("cmc.nce", "NCE is nearly as good as the sampled softmax.", NO_CHAPTER),
    ("cmc.patch", "A patch loss learns useful features from few images.", NO_CHAPTER),
    ("cmc.views.more", "More views give better features.", NO_CHAPTER),
    (
        "cmc.views.graphs",
        "The full graph serves the other views better than the core view.",
        NO_CHAPTER,
    ),
    ("cmc.views.weights", "Information that more pairs of views share is kept better.", NO_CHAPTER),
    (
        "cmc.mi.colour",
        "Colour splits that share less information give better features.",
        NO_CHAPTER,
    ),
    ("cmc.mi.distance", "Two patches give the best features at a middle distance.", NO_CHAPTER),
    ("cmc.flow", "Optical flow as a further view improves the features of frames.", NO_CHAPTER),
    (
        "cmc.simclr",
        "CMC gives better features than SimCLR, as summaries of the paper say.",
        NO_CHAPTER,
    ),
    (
        "cmc.imagenet",
        "A linear probe on ImageNet reaches 42.6% with AlexNet and 66.2% with ResNet-50.",
        "ImageNet is beyond a laptop. These are the paper's top-1 figures.",
    ),
    (
        "cmc.ucf101",
        "On UCF-101, accuracy rises from 48.2% (random) to 55.3% with two frames, 57.1% with frame "
        "and flow, and 59.1% with all three.",
        "UCF-101 is beyond a laptop. These are the paper's figures.",
    ),
]
CLAIMS += [Claim(name, "", statement, reason, None) for name, statement, reason in UNTESTED]
