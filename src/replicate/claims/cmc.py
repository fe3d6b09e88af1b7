"""CMC's claims. The exploratory ones were written with trials on test data in view.

Commit a criterion before the run that it judges, and never move one after seeing a result.
"""

import math
from functools import partial

from replicate.claims.criteria import (
    ACCURACY_EFFECT,
    SCORE_EFFECT,
    Claim,
    Comparison,
    GuardedThreshold,
    Margins,
    Threshold,
)

claim = partial(Claim, seeds=3, kind="paper")
confirmatory = partial(claim, seeds=5, confirmatory=True)
more_accurate = partial(Comparison, smallest_effect=ACCURACY_EFFECT)
ROOM_VIEWS = ("L", "ab", "depth", "normals")
FEW_BEAT_ONE = more_accurate(("bank16_probe", "bank1_probe"))
CLAIMS = [
    claim(
        "cmc.mi.bound",
        "infonce",
        "InfoNCE gives a lower bound on mutual information, capped at log(k + 1).",
        "For Gaussians that share 0, 2, ..., 10 nats, with 16, 128 and 1,024 candidates, the bound "
        "on fresh samples is at most min(I, log(k + 1)) plus 4 standard errors, and within 0.25 "
        "nats of the oracle critic's.",
        Threshold(("bound_excess", "<=", 0), ("oracle_gap", "<=", 0.25)),
        kind="check",
    ),
    claim(
        "cmc.mi.ratio",
        "infonce",
        "A trained dot-product critic is the density ratio.",
        "At 2, 4 and 6 nats, its scores against the true log ratio, both centred per anchor, have "
        "a correlation of at least 0.95 and a slope from 0.85 to 1.15.",
        Threshold(
            *((f"dot_correlation_{nats}", ">=", 0.95) for nats in (2, 4, 6)),
            *((f"dot_slope_{nats}", ">=", 0.85) for nats in (2, 4, 6)),
            *((f"dot_slope_{nats}", "<=", 1.15) for nats in (2, 4, 6)),
        ),
        kind="check",
    ),
    claim(
        "cmc.mi.processing",
        "infonce",
        "Embeddings share no more information than the views that they come from.",
        "For linear encoders of width 1, 2, 5 and 20, the bound is at most I(z1; z2), which is at "
        "most I(v1; v2), within 4 standard errors.",
        Threshold(("linear_bound_excess", "<=", 0), ("linear_information_excess", "<=", 0)),
        kind="check",
    ),
    claim(
        "cmc.stl10.probe",
        "stl10",
        "Contrasting lightness with colour learns features that separate objects.",
        "A linear probe is at least 10 points above that on untrained encoders.",
        Threshold(("probe_gain", ">=", 0.10)),
        controls={"untrained": "untrained_probe", "pixels": "pixel_probe"},
        paper_result="Table 7",
    ),
    confirmatory(
        "cmc.labels",
        "stl10",
        "Self-supervised features make a few labels go further.",
        "With ten labels a class, a linear probe of CMC beats both that of untrained encoders and "
        "that of the same encoders trained on those labels.",
        more_accurate(("cmc10_probe", "untrained10_probe"), ("cmc10_probe", "supervised10_probe")),
        kind="extension",
        controls={"untrained": "untrained10_probe"},
        part="labels",
    ),
    claim(
        "cmc.predictive.stl10",
        "stl10",
        "On STL-10, contrasting two views gives better features than predicting them.",
        "The linear probe is better, with equal data, encoders and steps, when both arms cut their "
        "two views from one crop.",
        more_accurate(("one_crop_probe", "predictive_probe")),
        paper_result="Table 7",
        seeds=5,
        controls={"untrained": "untrained_probe"},
    ),
    claim(
        "cmc.negatives.stl10",
        "negatives",
        "On STL-10, thousands of negatives give better features than a few.",
        "4,096 negatives from the bank give a better linear probe than 16, each at its own tuned "
        "temperature. The paper's Figure 6 uses NCE at one temperature, and this uses the softmax.",
        more_accurate(("bank4096_probe", "bank16_probe")),
        kind="extension",
        controls={"untrained": "untrained_probe"},
    ),
    claim(
        "cmc.negatives.few",
        "negatives",
        "A few negatives give better features than one.",
        "16 negatives from the bank give a better linear probe than 1, each at its own tuned "
        "temperature.",
        FEW_BEAT_ONE,
        seeds=5,
        kind="extension",
        controls={"untrained": "untrained_probe"},
    ),
    claim(
        "cmc.nce.stl10",
        "negatives",
        "On STL-10, NCE is nearly as good as the sampled softmax.",
        "With a bank and the authors' frozen Z, NCE's probe is within 2 points of the sampled "
        "softmax's, on condition that this probe can tell 16 negatives from 1.",
        GuardedThreshold(("nce_gap", ">=", -0.02), ("nce_gap", "<=", 0.02), guard=FEW_BEAT_ONE),
        paper_result="Appendix B.1",
        seeds=5,
        controls={"untrained": "untrained_probe"},
    ),
    claim(
        "cmc.views.weights",
        "many_views",
        "Information that more pairs of views share is kept better.",
        "With four synthetic views, a narrow embedding and the core view, take the factors that "
        "equally many views see. Those with a higher count in the information diagram have a "
        "higher mean R², both among the factors of two views and among those of three.",
        Comparison(
            ("core_two_rewarded_r2", "core_two_unrewarded_r2"),
            ("core_three_rewarded_r2", "core_three_unrewarded_r2"),
            smallest_effect=SCORE_EFFECT,
        ),
        seeds=40,
        kind="extension",
        controls={
            "untrained, two views, rewarded": "untrained_two_rewarded_r2",
            "untrained, two views, unrewarded": "untrained_two_unrewarded_r2",
            "untrained, three views, rewarded": "untrained_three_rewarded_r2",
            "untrained, three views, unrewarded": "untrained_three_unrewarded_r2",
        },
        part="weights",
        confirmatory=True,
    ),
    confirmatory(
        "cmc.patch",
        "many_views",
        "A patch loss learns useful features from few images.",
        "On NYU, with four views on the core graph, the paper's global-to-local loss gives a "
        "higher mIoU from L than an untrained encoder.",
        more_accurate(("core_L_miou", "untrained_L_miou")),
        paper_result="Table 3",
        controls={"untrained": "untrained_L_miou"},
    ),
    confirmatory(
        "cmc.views.more",
        "many_views",
        "More views give better features.",
        "On NYU, with that loss, four views give a higher mIoU from L than L alone, which is Deep "
        "InfoMax.",
        more_accurate(("core_L_miou", "one_view_L_miou")),
        paper_result="Figure 4",
        controls={"untrained": "untrained_L_miou"},
    ),
    confirmatory(
        "cmc.views.core",
        "many_views",
        "L's encoder gains as much from contrasts with L alone as from the full graph.",
        "On NYU, the interval of the full graph's mIoU from L, less the core view's, lies within 1 "
        "point of zero. Both beat an untrained encoder by more than that.",
        Margins(
            ("full_L_miou", "core_L_miou", -0.01, 0.01),
            ("full_L_miou", "untrained_L_miou", 0.01, math.inf),
            ("core_L_miou", "untrained_L_miou", 0.01, math.inf),
        ),
        paper_result="Table 3",
        controls={"untrained": "untrained_L_miou"},
    ),
    confirmatory(
        "cmc.views.each",
        "many_views",
        "The full graph improves the features of every view.",
        "On NYU, the mIoU from each of L, ab, depth and normals is higher than from an untrained "
        "encoder of that view.",
        more_accurate(*((f"full_{view}_miou", f"untrained_{view}_miou") for view in ROOM_VIEWS)),
        paper_result="Table 4",
        controls={f"untrained {view}": f"untrained_{view}_miou" for view in ROOM_VIEWS},
    ),
    confirmatory(
        "cmc.views.graphs",
        "many_views",
        "The full graph serves the other views better than the core view.",
        "On NYU, the mean mIoU from ab, depth and normals is higher.",
        more_accurate(("full_others_miou", "core_others_miou")),
        kind="extension",
        controls={"untrained": "untrained_others_miou"},
    ),
    confirmatory(
        "cmc.predictive.transfer",
        "many_views",
        "Features learnt by contrast transfer better than those learnt by prediction.",
        "Encoders of L that learnt on NYU give a better linear probe on STL-10, as a mean over "
        "three partners: depth, normals and the segmentation map.",
        more_accurate(("contrast_probe", "prediction_probe")),
        paper_result="Table 5",
        seeds=8,
        controls={"untrained": "untrained_probe"},
        part="transfer",
    ),
    confirmatory(
        "cmc.flow",
        "many_views",
        "Optical flow as a further view improves the features of frames.",
        "On ten actions of UCF-101, adding flow to two frames gives a better linear probe from the "
        "frame encoder. Both arms have the same settings, and each seed tests one of four folds.",
        more_accurate(("all_three_action_probe", "two_frames_action_probe")),
        paper_result="Table 2",
        seeds=20,
        controls={"untrained": "untrained_action_probe"},
        part="flow",
    ),
    confirmatory(
        "cmc.mi.colour",
        "which_views",
        "Colour splits that share less information give better features.",
        "Over twelve or more of the paper's splits, the probe has a negative rank correlation with "
        "estimated information. So has its gain over untrained encoders. Every estimate must be at "
        "least 1 nat under its ceiling.",
        GuardedThreshold(
            ("colour_correlation", "<", 0),
            ("gain_correlation", "<", 0),
            ("splits", ">=", 12),
            guard=("colour_headroom", ">=", 1),
        ),
        paper_result="Figure 5, left",
        controls={"untrained": "untrained_colour_correlation"},
        part="colours",
    ),
    claim(
        "cmc.mi.whitened",
        "which_views",
        "Splits that share less still gain more when each view is whitened.",
        "Over six or more splits, with each view whitened, the probe's gain over untrained "
        "encoders has a negative rank correlation with estimated information, on condition that "
        "every estimate is at least 1 nat under its ceiling.",
        GuardedThreshold(
            ("gain_correlation", "<", 0), ("splits", ">=", 6), guard=("colour_headroom", ">=", 1)
        ),
        seeds=5,
        kind="extension",
        controls={"untrained": "untrained_colour_correlation"},
    ),
    claim(
        "cmc.mi.distance",
        "which_views",
        "Two patches give the best features at a middle distance.",
        "Of five or more distances, a middle one, chosen on validation data, gives a better probe "
        "than the nearest and than the farthest. STL-10 is too small for the paper's protocol, "
        "whose patches never overlap and are not forced into corners.",
        more_accurate(("middle_probe", "nearest_probe"), ("middle_probe", "farthest_probe")),
        kind="extension",
        controls={"untrained": "untrained_patch_probe"},
    ),
    claim(
        "cmc.simclr.stl10",
        "simclr",
        "On STL-10, CMC gains more from training than SimCLR.",
        "Its linear probe gains more over its own untrained encoders, with equal "
        "features, steps and tuning effort.",
        more_accurate(("cmc_gain", "simclr_gain")),
        seeds=5,
        kind="extension",
        controls={
            "untrained CMC": "untrained_cmc_probe",
            "untrained SimCLR": "untrained_simclr_probe",
        },
    ),
]

# Claims that this edition does not test: the id, the paper's result, the statement, and why not.
UNTESTED = [
    (
        "cmc.imagenet",
        "Tables 1 and 8",
        "With Y and DbDr for views, a linear probe on ImageNet reaches 42.8% with AlexNet. With a "
        "ResNet-50 for each view it reaches 64.8%, and 66.2% with RandAugment too.",
        "ImageNet is beyond a laptop. These are the paper's top-1 figures.",
    ),
    (
        "cmc.ucf101",
        "Table 2",
        "On UCF-101, accuracy rises from 48.2% (random) to 55.3% with two frames, 57.1% with frame "
        "and flow, and 59.1% with all three.",
        "All of UCF-101 is beyond a laptop. These are the paper's figures.",
    ),
]
for claim_id, paper_result, statement, reason in UNTESTED:
    CLAIMS.append(claim(claim_id, "", statement, reason, test=None, paper_result=paper_result))
