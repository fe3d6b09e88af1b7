"""Judging frozen features by what a linear classifier can read from them."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

__all__ = ["linear_probe"]

INVERSE_PENALTIES = (1e-3, 3e-3, 1e-2, 3e-2, 1e-1)


def fit_probe(features: np.ndarray, labels: np.ndarray) -> Pipeline:
    search = GridSearchCV(
        LogisticRegression(max_iter=1000, tol=1e-3),
        {"C": INVERSE_PENALTIES},
        cv=StratifiedShuffleSplit(1, test_size=0.2, random_state=0),
        error_score="raise",
    )
    with threadpool_limits(1, "blas"):  # NumPy's and SciPy's threads would wait on each other
        return make_pipeline(StandardScaler(), search).fit(features, labels)


def linear_probe(
    train: np.ndarray, train_labels: np.ndarray, test: np.ndarray, test_labels: np.ndarray
) -> float:
    """Test accuracy of a logistic regression on standardised features.

    Each call chooses its own L2 penalty on a fifth of the training rows, and then fits on all
    of them. So no set of features gains from a penalty that happens to suit it.
    """
    return float(fit_probe(train, train_labels).score(test, test_labels))
