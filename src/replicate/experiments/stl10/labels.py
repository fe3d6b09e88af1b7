"""The part "labels": how far a few labels go, with and without CMC before them."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import PositiveFloat, PositiveInt

from replicate.datasets.photographs import Split
from replicate.experiments.stl10.recipe import MINIATURE, THINNING, RecipeSettings
from replicate.runs.parts import FIRST_FRESH_SEED, Part
from replicate.runs.run import Measurements, Run
from replicate.runs.validators import Data, checked_by
from replicate.setups import photographs
from replicate.setups.few_labels import labelled_rows, probes_by_count, train_on_few
from replicate.setups.fixed_scores import summary
from replicate.setups.photographs import GPU, QUICK, PhotographArm, arm_for, draw
from replicate.training.loop import Trial

FEW_LABELS = 10  # of each class
COUNTS = (1, 3, FEW_LABELS, 30, 100, 500)


def _check_label_counts(counts: tuple[int, ...], settings: "Settings", data: Data) -> None:
    classes = data[settings.dataset]["labels"].max() + 1
    most = photographs.labelled_count(settings, data) // classes
    if FEW_LABELS not in counts or max(counts) > most:
        raise ValueError(f"it must include {FEW_LABELS}, and a class has only about {most} labels")


@dataclass(frozen=True)
class Settings(RecipeSettings):
    """The labels are counted for each class."""

    steps: PositiveInt = 1600
    label_counts: Annotated[tuple[PositiveInt, ...], checked_by(_check_label_counts)] = COUNTS
    supervised_steps: PositiveInt = 300
    supervised_rate: PositiveFloat = 2e-3


def probe_with_few(
    split: Split, arm: PhotographArm, trained: bool, counts: tuple[int, ...], trial: Trial
) -> dict[int, float]:
    """Train CMC without labels, or leave it untrained, and probe it with each count of labels."""
    if trained:
        model = arm.fit(split.pretraining, trial).network
    else:
        model = arm.untrained(split.train.images, trial.seed, trial.device)
    return probes_by_count(arm, model, split, counts, trial.seed, trial.device)


def supervised_arm(settings: Settings) -> PhotographArm:
    tuned = replace(settings, steps=settings.supervised_steps, peak_rate=settings.supervised_rate)
    arm = arm_for(tuned)
    return replace(arm, views=replace(arm.views, one_crop=True))


def measure(run: Run[Settings], seed: int) -> Measurements:
    """Return this seed's probes. All the seeds train at once, which keeps all cores busy."""
    settings = run.settings
    split = draw(run)
    arm = arm_for(settings)
    frozen = {}
    supervised = {}
    for each_seed in sorted({seed, *run.seeds}):
        trial = run.trial(each_seed)
        for name, trained in {"cmc": True, "untrained": False}.items():
            frozen[name, each_seed] = (split, arm, trained, settings.label_counts, trial)
        supervised[each_seed] = (split, supervised_arm(settings), FEW_LABELS, trial)
    by_arm = run.each(probe_with_few, frozen)
    measured = {f"supervised{FEW_LABELS}_probe": run.each(train_on_few, supervised)[seed]}
    for name in ("cmc", "untrained"):
        for count, accuracy in by_arm[name, seed].items():
            measured[f"{name}{count}_probe"] = accuracy
    return measured


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    """Return the supervised probes with the other counts of labels."""
    arm = supervised_arm(run.settings)
    calls = {}
    for count in run.settings.label_counts:
        if count != FEW_LABELS:
            calls[f"supervised{count}_probe"] = (draw(run), arm, count, run.trial(seed))
    return run.each(train_on_few, calls)


def signed_scores(run: Run[Settings], measured: Measurements) -> Measurements:
    rows = labelled_rows(draw(run).train.labels, 2, seed=0)
    return photographs.signed_scores(run) | {"labelled_rows": summary(rows)}


PART = Part(
    settings={
        "quick": Settings(
            **QUICK, stored_size=24, label_counts=(3, FEW_LABELS), supervised_steps=20
        ),
        "cpu": Settings(),
        "gpu": Settings(**GPU, width=48, steps=4000),
    },
    measure=measure,
    measure_once=measure_once,
    first_seed=FIRST_FRESH_SEED,
    miniature=MINIATURE | {"label_counts": (3, FEW_LABELS)},
    thinning=THINNING,
    signed_scores=signed_scores,
)
