"""Chapter 5: the InfoNCE bound, checked on Gaussians whose information is known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Generator, Tensor, nn

from replicate.datasets import Dataset
from replicate.encoders import mlp
from replicate.experiments.run import HeldOut, Measurements, Run
from replicate.gaussians import GaussianViews
from replicate.information import Bound, estimate_bound
from replicate.losses.infonce import cosine_scores, matching_loss
from replicate.training import Schedule, train

NATS = (0, 2, 4, 6, 8, 10)
CANDIDATES = (16, 128, 1024)
RATIO_NATS = (2, 4, 6)
WIDTHS = (1, 2, 5, 20)
LINEAR_NATS = 4
Scorer = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Settings:
    seeds: PositiveInt = 3
    held_out: HeldOut = "test"
    steps: PositiveInt = 2000
    batch: PositiveInt = 256
    peak_rate: PositiveFloat = 3e-3
    hidden: PositiveInt = 256
    outputs: PositiveInt = 32
    temperature: PositiveFloat = 0.1  # of the cosine critic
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
    "gpu": Settings(steps=20_000, batch=1024, fresh_samples=262_144),
}
MINIATURE = {"batch": 64, "fresh_samples": 2048, "memorised_pairs": 128}


class Critic(nn.Module):
    """An encoder for each view, and the log critic value of every pair of rows."""

    def __init__(self, encoder: Callable[[], nn.Module], temperature: float | None = None) -> None:
        super().__init__()
        self.f1, self.f2, self.temperature = encoder(), encoder(), temperature

    def forward(self, v1: Tensor, v2: Tensor) -> Tensor:
        z1, z2 = self.f1(v1), self.f2(v2)
        if self.temperature is None:
            return z1 @ z2.T
        return cosine_scores(z1, z2, self.temperature)


@dataclass(frozen=True)
class Recipe:
    schedule: Schedule
    batch: int
    outputs: int
    hidden: int | None  # None: the encoders are linear
    temperature: float | None = None  # None: the critic is a dot product

    def build(self, inputs: int) -> Critic:
        if (hidden := self.hidden) is None:
            return Critic(lambda: nn.Linear(inputs, self.outputs, bias=False), self.temperature)
        return Critic(lambda: mlp(inputs, hidden, self.outputs), self.temperature)


def load(profile: str) -> list[Dataset]:
    return []


def fit_critic(views: GaussianViews, recipe: Recipe, seed: int, device: torch.device) -> nn.Module:
    """Train on a new batch at every step."""

    def batch_loss(critic: nn.Module, generator: Generator) -> Tensor:
        return matching_loss(critic(*views.sample(recipe.batch, generator)))

    build = lambda: recipe.build(views.dimensions)  # noqa: E731
    return train(build, batch_loss, recipe.schedule, seed=seed, device=device)[0].cpu()


def memorise(
    pairs: int, recipe: Recipe, seed: int, device: torch.device
) -> dict[str, dict[int, float]]:
    """Train on a fixed set of independent views, and follow log(k + 1) - L on it and off it."""
    views, generator = GaussianViews(0), Generator(device).manual_seed(seed)
    seen, fresh = views.sample(pairs, generator), views.sample(pairs, generator)
    history: dict[str, dict[int, float]] = {"training pairs": {}, "fresh pairs": {}}

    def batch_loss(critic: nn.Module, generator: Generator) -> Tensor:
        rows = torch.randperm(pairs, generator=generator, device=device)[: recipe.batch]
        return matching_loss(critic(seen[0][rows], seen[1][rows]))

    def follow(step: int, critic: nn.Module) -> None:
        if step % max(1, recipe.schedule.steps // 20) == 0:
            for curve, (v1, v2) in zip(history.values(), (seen, fresh), strict=True):
                batches = zip(v1.split(recipe.batch), v2.split(recipe.batch), strict=True)
                whole = (critic(a, b) for a, b in batches if len(a) == recipe.batch)
                curve[step] = estimate_bound(whole).nats

    build = lambda: recipe.build(views.dimensions)  # noqa: E731
    train(build, batch_loss, recipe.schedule, seed=seed, device=device, after_step=follow)
    return history


def trained_critic(
    run: Run[Settings], seed: int, nats: float, kind: Literal["dot", "cosine"] = "dot"
) -> nn.Module:
    s = run.settings
    temperature = s.temperature if kind == "cosine" else None
    recipe = Recipe(Schedule(s.steps, s.peak_rate), s.batch, s.outputs, s.hidden, temperature)
    return run.once(fit_critic, GaussianViews(nats), recipe, _stream(run, seed, 0), run.device)


def linear_critic(run: Run[Settings], seed: int, width: int) -> nn.Module:
    s = run.settings
    recipe = Recipe(Schedule(s.linear_steps, s.linear_rate), s.batch, width, hidden=None)
    return run.once(
        fit_critic, GaussianViews(LINEAR_NATS), recipe, _stream(run, seed, 0), run.device
    )


def memorising(run: Run[Settings], seed: int) -> dict[str, dict[int, float]]:
    s = run.settings
    recipe = Recipe(Schedule(s.steps, s.peak_rate), s.batch, s.outputs, s.hidden, s.temperature)
    return run.once(memorise, s.memorised_pairs, recipe, _stream(run, seed, 2), run.device)


def fresh_batches(
    run: Run[Settings], seed: int, nats: float, candidates: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Samples that no critic has seen. Every critic is scored on the same ones."""
    generator = Generator().manual_seed(_stream(run, seed, 1))
    for _ in range(run.settings.fresh_samples // candidates):
        yield GaussianViews(nats).sample(candidates, generator)


def bound_of(critic: Scorer, run: Run[Settings], seed: int, nats: float, candidates: int) -> Bound:
    return estimate_bound(critic(v1, v2) for v1, v2 in fresh_batches(run, seed, nats, candidates))


@torch.no_grad()
def centred_scores(
    critic: Scorer, run: Run[Settings], seed: int, nats: float
) -> tuple[np.ndarray, np.ndarray]:
    """The true log ratio and the critic's score of each pair, less each anchor's mean."""
    v1, v2 = next(fresh_batches(run, seed, nats, CANDIDATES[-1]))
    truth, scores = GaussianViews(nats).log_ratio(v1, v2), critic(v1, v2)
    return (truth - truth.mean(1, True)).numpy(), (scores - scores.mean(1, True)).numpy()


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
        bound = bound_of(critic, run, seed, LINEAR_NATS, CANDIDATES[-1])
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
    return measure_ratios(run, seed, "cosine") | {
        "memorised_training": seen,
        "memorised_fresh": fresh,
    }


def _stream(run: Run[Settings], seed: int, purpose: int) -> int:
    """A seed for each purpose. A pilot gets other critics and samples than the judged run."""
    is_pilot = int(run.settings.held_out == "validation")
    return int(np.random.SeedSequence([seed, purpose, is_pilot]).generate_state(1)[0])
