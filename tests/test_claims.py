import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from replicate.claims import CLAIMS
from replicate.claims.criteria import KINDS, Comparison, Margins, Threshold, t_interval
from replicate.claims.reports import as_json, as_markdown, as_text, by_kind
from replicate.claims.verdicts import judge
from replicate.errors import InputError

REGIONS = next(claim for claim in CLAIMS if claim.id == "drlim.mnist.regions")


@pytest.mark.parametrize(
    ("passing", "seeds", "verdict"),
    [
        (4, 5, "replicated"),
        (3, 5, "inconclusive"),
        (2, 5, "inconclusive"),
        (1, 5, "not replicated"),
        (3, 3, "replicated"),
        (2, 3, "inconclusive"),
        (0, 1, "not replicated"),
        (12, 15, "replicated"),
    ],
)
def test_a_threshold_needs_80_percent_of_seeds_rounded_up(passing, seeds, verdict):
    values = [0.9] * passing + [0.899] * (seeds - passing)
    assert Threshold(("a", ">=", 0.9)).verdict({"a": values}) == verdict


def test_parts_must_hold_in_the_same_seed():
    measured = {"a": [0, 1, 1, 1, 1], "b": [1, 0, 1, 1, 1]}
    parts = [("a", ">=", 1), ("b", ">=", 1)]
    assert Threshold(*parts).verdict(measured) == "inconclusive"
    assert Threshold(*parts, either=True).passes(measured) == [True] * 5


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ([1, 1.1, 0.9], "replicated"),
        ([-1, -1.1, -0.9], "not replicated"),
        ([0.1, 1, 2], "inconclusive"),
        ([0, 0, 0], "inconclusive"),
    ],
)
def test_a_comparison_is_paired_by_seed(gains, verdict):
    base = np.array([0.0, 50, 100])
    assert Comparison(("a", "b")).verdict({"a": base + gains, "b": base}) == verdict


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ([0.1, 0.11, 0.09], "replicated"),  # however small
        ([-0.1, 0, 0.1], "not replicated"),
        ([-5, -1, 1], "inconclusive"),
        ([-1, -1.1, -0.9], "not replicated"),
    ],
)
def test_an_interval_that_stays_under_the_smallest_effect_refutes_a_claim(gains, verdict):
    test = Comparison(("a", "b"), smallest_effect=0.5)
    assert test.verdict({"a": gains, "b": [0, 0, 0]}) == verdict


def test_a_comparison_gives_its_effect_and_interval():
    test = Comparison(("a", "b"), smallest_effect=0.5)
    expected = "the difference is +2 (95% interval -0.484 to +4.48), and 0.5 would matter"
    assert test.evidence({"a": [2, 3, 4], "b": [1, 1, 1]}) == expected


def test_each_of_the_books_comparisons_names_the_smallest_effect():
    tests = [claim.test for claim in CLAIMS if type(claim.test) is Comparison]
    assert {test.smallest_effect for test in tests} == {0.005, 0.02}


def test_the_json_says_what_a_claim_tests_and_whether_it_is_confirmatory():
    rows = {row["id"]: row for row in json.loads(as_json([judge(claim, None) for claim in CLAIMS]))}
    fold = rows["drlim.norb.fold"]
    softer = rows["drlim.mnist.softer"]
    assert (fold["paper_result"], fold["confirmatory"]) == ("Figure 10", True)
    assert (softer["paper_result"], softer["confirmatory"]) == (None, False)


@pytest.mark.parametrize("pairs", [[], ["probe", "untrained_probe"], [("a", "b", "c")]])
def test_a_comparison_refuses_anything_but_pairs(pairs):
    with pytest.raises(InputError, match="needs pairs of names"):
        Comparison(*pairs)


def test_a_threshold_refuses_to_mix_one_value_with_many():
    with pytest.raises(InputError, match="on a, b mixes values"):
        Threshold(("a", ">", 0), ("b", ">", 0)).verdict({"a": [1, 1], "b": [1]})


def test_the_interval_equals_scipys():
    values = np.array([0.3, 0.1, 0.4, 0.15, 0.9])
    assert t_interval(values) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({}, "replicated"),
        ({"profile": "quick"}, "not judged"),
        ({"settings": {"held_out": "validation"}}, "not judged"),
        (
            {"seeds": [0], "measured": {"paper_accuracy": [1], "accuracy_over_pca": [1]}},
            "not judged",
        ),
    ],
)
def test_only_a_full_run_on_test_data_is_judged(make_record, fields, verdict):
    record = make_record(**{"measured": dict.fromkeys(REGIONS.test.names, [1] * 5)} | fields)
    assert judge(REGIONS, record).verdict == verdict


def test_no_record_means_not_run():
    assert judge(REGIONS, None).verdict == "not run"


def test_a_record_that_lacks_a_measurement_means_not_run_and_says_so(make_record):
    finding = judge(REGIONS, make_record(measured={"accuracy": [1] * 5}))
    assert (finding.verdict, finding.reason) == (
        "not run",
        "its chapter's record lacks accuracy_over_pca",
    )


def test_controls_stand_beside_a_verdict_and_say_whether_they_are_means(make_record):
    measured = dict.fromkeys(REGIONS.test.names, [1] * 5) | {"pca_accuracy": [0.5] * 4 + [1]}
    finding = judge(
        REGIONS, make_record(measured=measured, measured_once={"untrained_accuracy": 0.4})
    )
    for report in (as_markdown([finding]), as_text([finding])):
        assert "mean of 5 seeds: PCA 0.6" in report and "one seed: untrained 0.4" in report


def test_a_verdict_names_the_controls_that_its_record_lacks(make_record):
    measured = dict.fromkeys([*REGIONS.test.names, *REGIONS.controls.values()], [1] * 5)
    assert "lacks" not in judge(REGIONS, make_record(measured=measured)).reason
    del measured["pca_accuracy"]
    finding = judge(REGIONS, make_record(measured=measured))
    assert finding.verdict == "replicated"
    assert finding.reason.endswith("of its controls, the record lacks pca_accuracy")


def test_kinds_are_tallied_apart():
    groups = by_kind([judge(claim, None) for claim in CLAIMS])
    assert list(groups) == list(KINDS.values())
    for kind, title in KINDS.items():
        assert {finding.claim.kind for finding in groups[title]} == {kind}
    assert "drlim.springs" in [finding.claim.id for finding in groups[KINDS["check"]]]
    with pytest.raises(ValueError, match="needs a kind"):
        replace(REGIONS, kind="theorem")


@pytest.mark.parametrize(
    ("correlation", "headroom", "verdict"),
    [
        (-0.5, [1, 2, 3], "replicated"),
        (0.0, [1, 2, 3], "not replicated"),
        (-0.5, [0.9, 2, 3], "inconclusive"),
        (0.5, [0.9, 2, 3], "inconclusive"),
    ],
)
def test_an_estimate_near_its_ceiling_decides_nothing(correlation, headroom, verdict):
    test = next(claim.test for claim in CLAIMS if claim.id == "cmc.mi.colour")
    measured = {
        "colour_correlation": [-0.5] * 3,
        "gain_correlation": [correlation] * 3,
        "splits": [12] * 3,
        "colour_headroom": headroom,
    }
    assert (test.verdict(measured), test.names) == (verdict, list(measured))


@pytest.mark.parametrize(
    ("gap", "with_one", "verdict"),
    [(0, 0.4, "replicated"), (0.05, 0.4, "not replicated"), (0, 0.51, "inconclusive")],
)
def test_nce_is_judged_only_if_the_probe_can_tell_16_negatives_from_1(gap, with_one, verdict):
    (test,) = [claim.test for claim in CLAIMS if claim.id == "cmc.nce.stl10"]
    probes = {"bank16_probe": [0.5, 0.51, 0.52], "bank1_probe": [with_one] * 3}
    assert test.verdict({"nce_gap": [gap] * 3} | probes) == verdict


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [
        ([-0.1, 0.0, 0.1], "replicated"),
        ([0.5, 0.55, 0.6], "replicated"),  # a difference, but too small to matter
        ([-2.0, 0.0, 2.0], "inconclusive"),  # no difference found is not yet a tie
        ([0.8, 1.0, 1.2], "inconclusive"),
        ([2.0, 2.1, 2.2], "not replicated"),
        ([-2.0, -2.1, -2.2], "not replicated"),
    ],
)
def test_a_tie_needs_its_whole_interval_between_the_margins(gaps, verdict):
    assert Margins(("a", "b", -1, 1)).verdict({"a": gaps, "b": [0, 0, 0]}) == verdict


@pytest.mark.parametrize(
    ("nce", "with_one", "verdict"),
    [
        ([0.299, 0.3, 0.301], 0.2, "replicated"),
        ([0.35, 0.351, 0.352], 0.2, "replicated"),  # better is no worse
        ([0.299, 0.3, 0.301], 0.3, "inconclusive"),  # the test cannot see a poor arm
        ([0.28, 0.3, 0.32], 0.2, "inconclusive"),
        ([0.279, 0.28, 0.281], 0.2, "not replicated"),
    ],
)
def test_nce_must_stay_within_a_point_where_one_negative_does_not(nce, with_one, verdict):
    (test,) = [claim.test for claim in CLAIMS if claim.id == "cmc.nce"]
    others = {"softmax_probe": [0.3] * 3, "negatives1_probe": [with_one] * 3}
    assert test.verdict({"authors_probe": nce} | others) == verdict


def test_the_evidence_on_nce_says_which_difference_is_the_poor_arms():
    (test,) = [claim.test for claim in CLAIMS if claim.id == "cmc.nce"]
    probes = {"softmax_probe": 0.5, "authors_probe": 0.375, "negatives1_probe": 0.25}
    evidence = test.evidence({name: [probe] * 3 for name, probe in probes.items()})
    of_nce, of_poor = evidence.split("; for the poor arm")
    assert "+0.125" in of_nce and "the limit is 0.01" in of_nce
    assert "+0.25" in of_poor


@pytest.mark.parametrize(
    ("probe", "radius", "verdict"),
    [
        ([0.6, 0.61, 0.62], [0.01] * 3, "replicated"),
        ([0.6, 0.61, 0.62], [0.5] * 3, "not replicated"),  # the remedy was not needed
        ([0.4, 0.41, 0.42], [0.01] * 3, "not replicated"),  # it did not work
        ([0.4, 0.5, 0.6], [0.01] * 3, "inconclusive"),
        ([0.6, 0.61, 0.62], [0.01, 0.01, 0.5], "inconclusive"),
    ],
)
def test_a_remedy_must_both_work_and_be_needed(probe, radius, verdict):
    (test,) = [claim.test for claim in CLAIMS if claim.id == "beyond.variance"]
    measured = {"vicreg_probe": probe, "untrained_probe": [0.5] * 3, "no_variance_radius": radius}
    assert test.verdict(measured) == verdict


def test_two_graphs_that_learn_nothing_do_not_count_as_a_tie():
    (tie,) = [claim.test for claim in CLAIMS if claim.id == "cmc.views.core"]
    graphs = dict.fromkeys(["full_L_miou", "core_L_miou"], (0.2, 0.201, 0.199))
    assert tie.verdict(graphs | {"untrained_L_miou": [0.2] * 3}) == "not replicated"
    assert tie.verdict(graphs | {"untrained_L_miou": [0.15] * 3}) == "replicated"
