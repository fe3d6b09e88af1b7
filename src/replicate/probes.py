"""Judging frozen features by what a linear classifier can read from them."""

import math
from typing import NamedTuple

import numpy as np
import torch
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array, check_X_y
from sklearn.utils.multiclass import check_classification_targets
from torch import Tensor
from torch.nn.functional import cross_entropy

from replicate.devices import Device
from replicate.errors import InputError

__all__ = ["linear_probe"]

INVERSE_PENALTIES = (1e-3, 3e-3, 1e-2, 3e-2, 1e-1)  # the strongest penalty comes first
# A fit ends when its mean loss falls by less than this in a step.
SEARCH_TOLERANCE = 3e-4  # while the penalty is being chosen
FINAL_TOLERANCE = 1e-5
ROWS_PER_FEATURE = 3  # enough to estimate the features' covariance roughly


class Classifier(NamedTuple):
    weights: Tensor  # (classes, features)
    bias: Tensor  # (classes, 1)

    def scores(self, features: Tensor) -> Tensor:
        """Return the scores (classes, n) of features (n, d). Their transpose is slower to get."""
        return self.weights @ features.T + self.bias

    def predictions(self, features: Tensor) -> Tensor:
        return self.scores(features).argmax(dim=0)


class Spectrum(NamedTuple):
    """The variance of some features along each of their principal axes."""

    variances: Tensor  # (d,)
    axes: Tensor  # (d, d), one in each row


def spectrum_of(features: Tensor) -> Spectrum:
    """Estimate the spectrum of centred features (n, d), from evenly spaced rows."""
    count, width = features.shape
    sample = features[:: max(1, count // (ROWS_PER_FEATURE * width))]
    if len(sample) < width:  # the axes that no row uses are left out
        _, singular_values, axes = torch.linalg.svd(sample.cpu(), full_matrices=False)
        variances = singular_values**2 / len(sample)
    else:
        covariance = sample.T @ sample / len(sample)
        variances, columns = torch.linalg.eigh(covariance.cpu())
        axes = columns.T
    return Spectrum(variances.clamp(min=0).to(features.device), axes.to(features.device))


@torch.enable_grad()
def logistic_regression(
    features: Tensor,
    labels: Tensor,
    inverse_penalty: float,
    start: Classifier,
    spectrum: Spectrum,
    tolerance: float = FINAL_TOLERANCE,
) -> Classifier:
    """Minimise the summed cross-entropy plus |weights|² / (2 inverse_penalty), by L-BFGS.

    The search runs in whitened coordinates, where the loss curves about equally in all
    directions. It has the same minimum there, and reaches it in far fewer steps.
    """
    penalty = 1 / (inverse_penalty * len(features))
    curvature = 0.5 / len(start.bias)  # of the cross-entropy in one class's score, roughly
    scales = (curvature * spectrum.variances + penalty).rsqrt()
    whitening = scales[:, None] * spectrum.axes
    move = features.new_zeros(len(start.bias), len(whitening), requires_grad=True)
    shift = torch.zeros_like(start.bias, requires_grad=True)

    def moved() -> Classifier:
        return Classifier(start.weights + move @ whitening, start.bias + shift / curvature**0.5)

    def loss_and_gradient() -> Tensor:
        classifier = moved()
        loss = cross_entropy(classifier.scores(features)[None], labels[None])
        loss = loss + penalty * classifier.weights.square().sum() / 2
        optimiser.zero_grad()
        loss.backward()
        return loss.detach()

    optimiser = torch.optim.LBFGS(
        [move, shift],
        max_iter=200,
        tolerance_change=tolerance,
        history_size=10,
        line_search_fn="strong_wolfe",
    )
    optimiser.step(loss_and_gradient)
    with torch.no_grad():
        return moved()


def choose_penalty(
    features: Tensor, labels: Tensor, start: Classifier, spectrum: Spectrum
) -> tuple[float, Classifier]:
    """Return the inverse penalty that does best on a held-out fifth, and its classifier."""
    held_count = max(len(start.bias), math.ceil(len(labels) / 5))
    kept, held = train_test_split(
        np.arange(len(labels)), test_size=held_count, random_state=0, stratify=labels.cpu()
    )
    kept_rows = (features[kept], labels[kept])
    classifier = start
    most_hits = -1
    for choice in INVERSE_PENALTIES:  # each fit starts where the last one ended
        classifier = logistic_regression(*kept_rows, choice, classifier, spectrum, SEARCH_TOLERANCE)
        hits = int((classifier.predictions(features[held]) == labels[held]).sum())
        if hits > most_hits:
            most_hits = hits
            best = (choice, classifier)
        standard_error = math.sqrt(most_hits * (1 - most_hits / held_count))
        if hits < most_hits - standard_error:  # a weaker penalty would overfit even more
            break
    return best


def fit_probe(features: Tensor, labels: Tensor) -> Classifier:
    """Fit a classifier to standardised features, whose labels count from 0."""
    counts = torch.bincount(labels)
    spectrum = spectrum_of(features)
    start = Classifier(
        weights=features.new_zeros(len(counts), features.shape[1]),
        bias=features.new_zeros(len(counts), 1),
    )
    inverse_penalty = INVERSE_PENALTIES[-1]
    if counts.min() > 1:  # so each class can spare a row
        inverse_penalty, start = choose_penalty(features, labels, start, spectrum)
    return logistic_regression(features, labels, inverse_penalty, start, spectrum)


@torch.inference_mode(False)
def probe_predictions(
    train: np.ndarray, train_labels: np.ndarray, test: np.ndarray, device: Device = "cpu"
) -> np.ndarray:
    """Return the label that ``linear_probe`` gives to each test row."""
    train, train_labels = check_X_y(train, train_labels)
    check_classification_targets(train_labels)
    classes, labels = np.unique(train_labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"a probe needs at least 2 classes, but its labels hold {len(classes)}")
    scaler = StandardScaler().set_output(transform="default").fit(train)

    def standardised(features: np.ndarray) -> Tensor:
        return torch.as_tensor(scaler.transform(features), dtype=torch.float32, device=device)

    classifier = fit_probe(standardised(train), torch.as_tensor(labels, device=device))
    predictions = classifier.predictions(standardised(check_array(test)))
    return classes[predictions.numpy(force=True)]


def linear_probe(
    train: np.ndarray,
    train_labels: np.ndarray,
    test: np.ndarray,
    test_labels: np.ndarray,
    *,
    device: Device = "cpu",
) -> float:
    """Return the test accuracy of a logistic regression on standardised features.

    Each call chooses its own L2 penalty on a fifth of the training rows, and then fits on all
    of them. So no set of features gains from a penalty that happens to suit it. If a class has
    only one example, the weakest penalty is used. The fitting runs on the ``device``.
    """
    predictions = probe_predictions(train, train_labels, test, device)
    return float(accuracy_score(test_labels, predictions))
