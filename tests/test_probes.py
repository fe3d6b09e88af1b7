"""The linear probe, beside scikit-learn's logistic regression."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from replicate import probes
from replicate.probes import Classifier, linear_probe, logistic_regression, spectrum_of


def correlated(rows, width, classes=4):
    """Return centred features whose spreads differ a hundredfold, and noisy labels."""
    random = np.random.default_rng(0)
    hidden = random.normal(size=(rows, width))
    features = hidden * np.geomspace(0.05, 5, width) @ random.normal(size=(width, width))
    scores = hidden[:, -classes:] + random.normal(size=(rows, classes))
    return (features - features.mean(axis=0)) / features.std(axis=0), scores.argmax(axis=1)


def zeros(width, classes=4):
    return Classifier(torch.zeros(classes, width), torch.zeros(classes, 1))


@pytest.mark.parametrize("inverse_penalty", [1e-3, 0.1])
@pytest.mark.parametrize(("rows", "width"), [(2000, 30), (90, 40), (25, 60)])
def test_it_finds_scikit_learns_minimum(rows, width, inverse_penalty):
    features, labels = correlated(rows, width)
    expected = LogisticRegression(C=inverse_penalty, tol=1e-9, max_iter=5000).fit(features, labels)
    inputs = torch.tensor(features).float()
    found = logistic_regression(
        inputs, torch.tensor(labels), inverse_penalty, zeros(width), spectrum_of(inputs)
    )
    chances = found.scores(inputs).softmax(dim=0).T
    np.testing.assert_allclose(chances, expected.predict_proba(features), atol=0.01)


def chosen_penalty(features, labels):
    inputs = torch.tensor(features).float()
    start = zeros(features.shape[1], labels.max() + 1)
    return probes.choose_penalty(inputs, torch.tensor(labels), start, spectrum_of(inputs))[0]


def test_a_faint_direction_gets_a_weak_penalty_and_a_tie_the_strongest():
    common, faint = np.random.default_rng(0).normal(size=(2, 2000))
    features = np.stack([common + 0.05 * faint, common, common], axis=1)
    assert chosen_penalty(features, (faint > 0).astype(int)) >= 0.03
    assert chosen_penalty(np.sign(features[:, 1:]), (common > 0).astype(int)) == 1e-3


def test_the_test_labels_choose_nothing():
    features, labels = correlated(300, 10)
    train = (features[:200], labels[:200])
    predictions = probes.probe_predictions(*train, features[200:])
    assert linear_probe(*train, features[200:], predictions) == 1


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_words_for_labels_a_constant_feature_and_no_gradients_change_nothing(mode):
    features, labels = correlated(300, 10)
    expected = linear_probe(features[:200], labels[:200], features[200:], labels[200:])
    words = np.array(["ant", "bee", "cat", "dog"])[labels]
    wider = np.column_stack([1000 + 50 * features, np.ones(300)])
    with mode():
        found = linear_probe(wider[:200], words[:200], wider[200:], words[200:])
    assert found == pytest.approx(expected, abs=0.011)
    assert expected > 0.4


@pytest.mark.parametrize(
    ("train", "labels", "test", "message"),
    [
        ([[0.0], [np.nan]], [0, 1], [[0.0]], "NaN"),
        ([[0.0], [1.0]], [0, 1], [[np.inf]], "infinity"),
        ([[0.0], [1.0]], [0, 1, 1], [[0.0]], "inconsistent numbers"),
        ([[0.0], [1.0]], [0.5, 1.5], [[0.0]], "continuous"),
        ([[0.0], [1.0]], [0, 1], [[0.0, 1.0]], "has 2 features"),
    ],
)
def test_bad_input_is_refused(train, labels, test, message):
    with pytest.raises(ValueError, match=message):
        linear_probe(np.array(train), np.array(labels), np.array(test), np.array([0]))
