"""Chapter 5: the InfoNCE bound, checked on Gaussians whose information is known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn

from replicate.gaussians import GaussianViews
from replicate.information import Bound, estimate_bound
from replicate.losses.infonce import cosine_scores, matching_loss
from replicate.methods.cmc import Branches, Recipe, fit_views
from replicate.models.encoders import mlp
from replicate.runs.run import Measurements, Run
from replicate.runs.settings import TrainingSettings
from replicate.training.batches import random_batches
from replicate.training.loop import Fit, Trial

NATS = (0, 2, 4, 6, 8, 10)
CANDIDATES = (16, 128, 1024)
MORE_CANDIDATES = (8, 16, 32, 64, 128, 256, 512, 1024)  # for the first seed alone
RATIO_NATS = (2, 4, 6)
WIDTHS = (1, 2, 5, 20)
LINEAR_NATS = 4
Scorer = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Settings(TrainingSettings):
    seeds: PositiveInt = 3
    steps: PositiveInt = 2000
    batch: PositiveInt = 256
    peak_rate: PositiveFloat = 3e-3
    hidden: PositiveInt = 256
    outputs: PositiveInt = 32
    temperature: PositiveFloat = 0.02  # of the cosine critic
    linear_steps: PositiveInt = 500
    linear_rate: PositiveFloat = 2e-2
    fresh_samples: PositiveInt = 32_768
    memorised_pairs: PositiveInt = 1024


SETTINGS = {
    "quick": Settings(
        seeds=1,
        steps=200,
        batch=128,
        hidden=64,
        linear_steps=100,
        fresh_samples=2048,
        memorised_pairs=256,
    ),
    "cpu": Settings(),
    "gpu": Settings(steps=4000, batch=1024, memorised_pairs=4096),
}
MINIATURE = {"batch": 64, "fresh_samples": 2048, "memorised_pairs": 128}


class Critic(Branches):
    """An encoder for each view, and the log critic value of every pair of rows."""

    def __init__(self, encoder: Callable[[], nn.Module], temperature: float | None = None) -> None:
        super().__init__([encoder(), encoder()])
        self.temperature = temperature

    def scores(self, v1: Tensor, v2: Tensor) -> Tensor:
        z1, z2 = self.features([v1, v2])
        return z1 @ z2.T if self.temperature is None else cosine_scores(z1, z2, self.temperature)

    def loss(self, views: list[Tensor], rows: None, generator: Generator) -> Tensor:
        return matching_loss(self.scores(*views))


def fit_critic(
    views: GaussianViews, build: Callable[[], Critic], recipe: Recipe, trial: Trial
) -> Fit:
    """Train on a new batch at every step."""
    return fit_views(build, lambda *draw: (views.sample(*draw), None), recipe, trial)


def critic_for(s: Settings, kind: str) -> Callable[[], Critic]:
    encoder = partial(mlp, GaussianViews.dimensions, s.hidden, s.outputs)
    return partial(Critic, encoder, s.temperature if kind == "cosine" else None)


def memorise(s: Settings, trial: Trial) -> dict[str, dict[int, float]]:
    """Train on a fixed set of independent views, and follow log(k + 1) - L on it and off it."""
    generator = Generator(trial.device).manual_seed(trial.seed)
    seen, fresh = (GaussianViews(0).sample(s.memorised_pairs, generator) for _ in range(2))
    recipe, batches = (
        Recipe(s.schedule(s.steps, s.peak_rate), s.batch),
        random_batches(seen, trial.device),
    )
    marks = range(0, s.steps + 1, s.steps // 20 or 1)
    fit = fit_views(critic_for(s, "cosine"), batches, recipe, trial, snapshot_steps=marks)

    def score(critic: Critic, pairs: tuple[Tensor, Tensor]) -> float:
        critic.to(trial.device)
        parts = zip(*(view.split(s.batch) for view in pairs), strict=True)
        return estimate_bound(critic.scores(a, b) for a, b in parts if len(a) == s.batch).nats

    return {
        name: {step: score(critic, pairs) for step, critic in fit.snapshots.items()}
        for name, pairs in (("training pairs", seen), ("fresh pairs", fresh))
    }


def trained_critic(run: Run[Settings], seed: int, nats: float, kind: str = "dot") -> Scorer:
    s, trial = run.settings, run.trial(_stream(run, seed, 0))
    recipe = Recipe(s.schedule(s.steps, s.peak_rate), s.batch)
    fit = run.once(fit_critic, GaussianViews(nats), critic_for(s, kind), recipe, trial)
    return fit.network.to(run.device).scores


def linear_critic(run: Run[Settings], seed: int, width: int) -> Critic:
    s, trial = run.settings, run.trial(_stream(run, seed, 0))
    build = partial(Critic, partial(nn.Linear, GaussianViews.dimensions, width, bias=False))
    recipe = Recipe(s.schedule(s.linear_steps, s.linear_rate), s.batch)
    return run.once(fit_critic, GaussianViews(LINEAR_NATS), build, recipe, trial).network.to(
        run.device
    )


def memorising(run: Run[Settings], seed: int) -> dict[str, dict[int, float]]:
    return run.once(memorise, run.settings, run.trial(_stream(run, seed, 2)))


def fresh_batches(
    run: Run[Settings], seed: int, nats: float, candidates: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Samples that no critic has seen. Every critic is scored on the same ones."""
    generator = Generator().manual_seed(_stream(run, seed, 1))
    for _ in range(run.settings.fresh_samples // candidates):
        v1, v2 = GaussianViews(nats).sample(candidates, generator)  # the same on every device
        yield v1.to(run.device), v2.to(run.device)


def bound_of(critic: Scorer, run: Run[Settings], seed: int, nats: float, candidates: int) -> Bound:
    return estimate_bound(critic(v1, v2) for v1, v2 in fresh_batches(run, seed, nats, candidates))


@torch.no_grad()
def centred_scores(
    critic: Scorer, run: Run[Settings], seed: int, nats: float
) -> tuple[np.ndarray, np.ndarray]:
    """The true log ratio and the critic's score of each pair, less each anchor's mean."""
    v1, v2 = next(fresh_batches(run, seed, nats, CANDIDATES[-1]))
    truth, scores = GaussianViews(nats).log_ratio(v1, v2), critic(v1, v2)
    return (truth - truth.mean(1, True)).cpu().numpy(), (
        scores - scores.mean(1, True)
    ).cpu().numpy()


def measure_bounds(run: Run[Settings], seed: int) -> Measurements:
    measured, excess, gaps = {}, [], []
    for nats in NATS:
        for candidates in CANDIDATES:
            ours = bound_of(trained_critic(run, seed, nats), run, seed, nats, candidates)
            oracle = bound_of(GaussianViews(nats).log_ratio, run, seed, nats, candidates)
            measured[f"bound_{nats}_{candidates}"] = ours.nats
            measured[f"oracle_{nats}_{candidates}"] = oracle.nats
            excess.append(ours.nats - min(nats, ours.ceiling) - 4 * ours.standard_error)
            gaps.append(abs(oracle.nats - ours.nats))
    return measured | {"bound_excess": max(excess), "oracle_gap": max(gaps)}


def measure_ratios(run: Run[Settings], seed: int, kind: Literal["dot", "cosine"]) -> Measurements:
    measured = {}
    for nats in RATIO_NATS:
        pair = centred_scores(trained_critic(run, seed, nats, kind), run, seed, nats)
        covariance = np.cov(pair[0].ravel(), pair[1].ravel())
        measured[f"{kind}_slope_{nats}"] = covariance[0, 1] / covariance[0, 0]
        measured[f"{kind}_correlation_{nats}"] = covariance[0, 1] / np.sqrt(
            covariance.diagonal().prod()
        )
    return measured


def measure_processing(run: Run[Settings], seed: int) -> Measurements:
    measured: Measurements = {}
    bound_excess, code_excess = [], []
    for width in WIDTHS:
        critic = linear_critic(run, seed, width)
        kept = GaussianViews(LINEAR_NATS).information_after(*critic.parameters())
        bound = bound_of(critic.scores, run, seed, LINEAR_NATS, CANDIDATES[-1])
        measured |= {f"linear_bound_{width}": bound.nats, f"linear_information_{width}": kept}
        bound_excess.append(bound.nats - kept - 4 * bound.standard_error)
        code_excess.append(kept - LINEAR_NATS - 4 * bound.standard_error)
    return measured | {
        "linear_bound_excess": max(bound_excess),
        "linear_information_excess": max(code_excess),
    }


def measure(run: Run[Settings], seed: int) -> Measurements:
    return (
        measure_bounds(run, seed) | measure_ratios(run, seed, "dot") | measure_processing(run, seed)
    )


def measure_once(run: Run[Settings], seed: int) -> Measurements:
    seen, fresh = ([*curve.values()][-1] for curve in memorising(run, seed).values())
    measured = {"memorised_training": seen, "memorised_fresh": fresh}
    for nats, count in product(NATS, MORE_CANDIDATES):
        critics = {
            "bound": trained_critic(run, seed, nats),
            "oracle": GaussianViews(nats).log_ratio,
        }
        for name, critic in critics.items():
            measured[f"first_{name}_{nats}_{count}"] = bound_of(critic, run, seed, nats, count).nats
    return measured | measure_ratios(run, seed, "cosine")


def _stream(run: Run[Settings], seed: int, purpose: int) -> int:
    """A seed for each purpose. A pilot gets other critics and samples than the judged run."""
    is_pilot = int(run.settings.held_out == "validation")
    return int(np.random.SeedSequence([seed, purpose, is_pilot]).generate_state(1)[0])
