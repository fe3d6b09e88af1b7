"""The linear probe, beside the same regression and choice of penalty in scikit-learn."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import joblib
import numpy as np
import torch
from recipes import Attempt, pictures
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import LONG_ROUNDS, Row

from replicate.experiments.scale.settings import MIDDLE
from replicate.probes import INVERSE_PENALTIES, linear_probe
from replicate.setups.photographs import arm_for
from replicate.training.loop import Trial

STEPS = 200  # of the training whose features are probed


def scikit_learn_probe(
    train: np.ndarray, train_labels: np.ndarray, test: np.ndarray, test_labels: np.ndarray
) -> float:
    regression = LogisticRegression(max_iter=1000, tol=1e-3)
    fifth = StratifiedShuffleSplit(1, test_size=0.2, random_state=0)
    search = GridSearchCV(regression, {"C": INVERSE_PENALTIES}, cv=fifth, error_score="raise")
    pipeline = make_pipeline(StandardScaler(), search)
    # A thread for each penalty. Within one fit, NumPy's and SciPy's would wait on each other.
    threads = torch.get_num_threads()
    with threadpool_limits(1, "blas"), joblib.parallel_config("threading", n_jobs=threads):
        pipeline.fit(train, train_labels)
    return pipeline.score(test, test_labels)


def labelled_features(seed: int) -> list[np.ndarray]:
    """Return a probe's four arguments, from a short training at the middle budget's width."""
    split = pictures()
    arm = arm_for(replace(MIDDLE, steps=STEPS))
    model = arm.fit(split.train.images, Trial(seed)).network
    train = arm.features(model, split.train.images)
    test = arm.features(model, split.test.images)
    return [train, split.train.labels, test, split.test.labels]


def timed(fit_and_score: Callable[..., float], arguments: list[np.ndarray]) -> Attempt:
    start = time.perf_counter()
    accuracy = fit_and_score(*arguments)
    return Attempt(time.perf_counter() - start, accuracy)


def probe(rounds: int) -> Iterator[Row]:
    gains = np.empty(LONG_ROUNDS)
    gaps = np.empty(LONG_ROUNDS)
    for seed in range(LONG_ROUNDS):
        arguments = labelled_features(seed)
        ours = timed(linear_probe, arguments)
        peer = timed(scikit_learn_probe, arguments)
        gains[seed] = peer.seconds / ours.seconds
        gaps[seed] = 100 * abs(ours.probe - peer.probe)
    work = f"A linear probe on {MIDDLE.probed:,} rows"
    yield Row(work, "scikit-learn", gains, "{:.1f}x as fast", least=5)
    yield Row("Its accuracy", "scikit-learn's", gaps, "{:.2f} points apart", most=0.3)
