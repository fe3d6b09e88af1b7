"""Both methods as scikit-learn estimators, and the file that stores one."""

from replicate.estimators.cmc import CMC
from replicate.estimators.drlim import DrLIM
from replicate.estimators.model_file import load_model, save_model
from replicate.estimators.pretrained import pretrained_features

__all__ = ["CMC", "DrLIM", "load_model", "pretrained_features", "save_model"]
