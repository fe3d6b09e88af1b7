"""Chapter 12: the paper's experiments on ImageNet, in miniature, at three budgets.

The main part is the small budget, and the parts "middle" and "large" are the others. The parts
"sources" and "negatives" give more seeds to the claims that need them, and "curves" has the arms
that decide no claim. On ``gpu``, a fourth budget takes the place of the small and the large one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from torch import nn

from replicate.datasets.photographs import Split, split_images
from replicate.experiments.scale.arms import all_arms, feature_count, operation_count
from replicate.experiments.scale.scoring import Outcome, layer_features, train_and_probe
from replicate.experiments.scale.settings import FOURTH, LARGE, MIDDLE, SMALL, TOY, Settings
from replicate.runs.parts import FIRST_FRESH_SEED, Measure, Part
from replicate.runs.run import Measurements, Run
from replicate.setups import photographs
from replicate.setups.fixed_scores import ending_in, summary

SETTINGS = {"quick": TOY, "cpu": SMALL, "gpu": FOURTH}
FIRST_SEED = FIRST_FRESH_SEED
MINIATURE = {"batch": 16, "width": 4, "stored_size": 16, "size": 16}
THINNING = {"tiny_imagenet": 20}
SHIPPED_PART = "large"  # the part that trains the model which comes with the book

# Names of arms. One that begins with "untrained_" is the control of the arm that follows.
RIVALS = ("authors", "predictive", "simclr", "book", "untrained_authors", "untrained_simclr")
SOURCES = ("moco", "softmax")
FEWER_NEGATIVES = "negatives64"
BY_LAYER = ("authors", "predictive", "untrained_authors")
CURVES = (
    *("simclr_features", "simclr_parameters", "double_width", "half_width", "ydbdr"),
    *("negatives8192", "negatives1024", "negatives256", "negatives16", "negatives4"),
    *("separate_crops", "in_batch", "warmer", "hidden_layer"),
    *("untrained_simclr_features", "untrained_simclr_parameters"),
    *("untrained_double_width", "untrained_half_width", "untrained_ydbdr"),
)


def draw(run: Run[Settings]) -> Split:
    """Return the run's photographs. A probe is fitted on ``probed`` of the training ones."""
    settings = run.settings
    choices = (settings.stored_size, settings.held_out, settings.unlabelled, settings.probed)
    return run.once(split_images, run.data[settings.dataset], *choices)


def outcomes(
    run: Run[Settings], names: Sequence[str], seeds: Iterable[int]
) -> dict[tuple[str, int], Outcome]:
    """Train and probe these arms on all the seeds at once, which keeps all cores busy."""
    split = draw(run)
    arms = all_arms(run.settings)
    calls = {}
    for name in names:
        arm = arms[name.removeprefix("untrained_")]
        is_trained = not name.startswith("untrained_")
        for seed in seeds:
            calls[name, seed] = (split, arm, is_trained, name in BY_LAYER, run.trial(seed))
    return run.each(train_and_probe, calls)


def probes(name: str, outcome: Outcome) -> Measurements:
    """Return an arm's probe of its last layer, and those of any earlier layers."""
    *earlier, last = outcome.probes
    measured = {f"{name}_probe": last}
    for layer, accuracy in enumerate(earlier, start=1):
        measured[f"{name}_layer{layer}_probe"] = accuracy
    return measured


def measure_arms(names: Sequence[str], run: Run[Settings], seed: int) -> Measurements:
    """Return this seed's probes, and contrast's lead over prediction if both are among the arms."""
    by_arm = outcomes(run, names, sorted({seed, *run.seeds}))
    measured: Measurements = {}
    for name in names:
        measured |= probes(name, by_arm[name, seed])
    if "predictive" in names:
        contrast = by_arm["authors", seed].probes
        prediction = by_arm["predictive", seed].probes
        measured["first_layer_gain"] = contrast[0] - prediction[0]
        measured["last_layer_gain"] = contrast[-1] - prediction[-1]
    return measured


def measure_simclr_costs(run: Run[Settings], seed: int) -> Measurements:
    """Return the operations and the features of each SimCLR, as multiples of CMC's."""
    arms = all_arms(run.settings)
    measured = {}
    for name in ("simclr", "simclr_parameters", "simclr_features"):
        for cost, count in {"operations": operation_count, "features": feature_count}.items():
            measured[f"{name}_{cost}_ratio"] = count(arms[name]) / count(arms["book"])
    return measured


def measure(run: Run[Settings], seed: int) -> Measurements:
    return measure_arms((FEWER_NEGATIVES, *RIVALS), run, seed)


def measure_sources(run: Run[Settings], seed: int) -> Measurements:
    """Return the probes of MoCo and the softmax, which decide claims only at the middle budget."""
    measured: Measurements = {}
    for (name, _), outcome in outcomes(run, SOURCES, [seed]).items():
        measured |= probes(name, outcome)
    return measured


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    return measure_simclr_costs(run, seed) | measure_sources(run, seed)


def trained_cmc(run: Run[Settings]) -> tuple[nn.Module, list[float]]:
    """Return the first seed's model by the book's recipe, and its losses."""
    outcome = outcomes(run, ["book"], [run.first_seed])["book", run.first_seed]
    return outcome.network, outcome.losses.tolist()


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    """Return the shared scores, and a summary of what the probe of each layer reads."""
    scores = ending_in(measured, "_ratio") | photographs.signed_scores(run)
    arm = all_arms(run.settings)["authors"]
    split = draw(run)
    model = arm.untrained(split.train.images, seed=0)
    for layer, features in enumerate(layer_features(arm, model, split.test.images, "cpu"), 1):
        scores[f"layer{layer}_features"] = summary(features)
    return scores


def _part(cpu: Settings, gpu: Settings, names: Sequence[str], once: Measure | None = None) -> Part:
    return Part(
        settings={"quick": TOY, "cpu": cpu, "gpu": gpu},
        measure=partial(measure_arms, names),
        measure_once=once,
        first_seed=FIRST_FRESH_SEED,
        miniature=MINIATURE,
        thinning=THINNING,
        signed_scores=signed_scores,
    )


ONE_SEED = replace(MIDDLE, seeds=1)
PARTS = {
    "middle": _part(MIDDLE, MIDDLE, (FEWER_NEGATIVES, *RIVALS), measure_simclr_costs),
    "curves": _part(ONE_SEED, ONE_SEED, CURVES),
    "sources": _part(
        replace(MIDDLE, seeds=8),
        replace(MIDDLE, seeds=8),
        (*SOURCES, "authors", "negatives1", "untrained_authors"),
    ),
    "large": _part(LARGE, FOURTH, RIVALS, measure_simclr_costs),
    "negatives": _part(
        replace(LARGE, seeds=8),
        replace(FOURTH, seeds=8),
        ("authors", FEWER_NEGATIVES, "untrained_authors"),
        measure_sources,
    ),
}
