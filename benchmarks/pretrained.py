"""What a pretrained network gains on STL-10, and what DrLIM adds to PCA of its features.

Maps of 2,000 training pictures are judged on 1,000 test pictures. It needs the extra `pretrained`.
"""

import warnings
from argparse import ArgumentParser

import numpy as np
from sklearn.decomposition import PCA

from replicate import DrLIM, pretrained_features
from replicate.datasets import load_stl10
from replicate.metrics import knn_accuracy, linear_r2

parser = ArgumentParser(description=__doc__)
parser.add_argument("--size", type=int, default=112, help="of the pictures that a network reads")
size, stl10, random = parser.parse_args().size, load_stl10(), np.random.default_rng(0)
rows = [
    random.permutation(np.flatnonzero((stl10["test"] == part) & (stl10["labels"] >= 0)))[:count]
    for part, count in ((False, 2000), (True, 1000))
]
pictures, labels = ([stl10[column][part] for part in rows] for column in ("images", "labels"))
brightness = [part.mean(axis=(1, 2, 3)) for part in pictures]
warnings.simplefilter("ignore")


def judge(name: str, models: list, inputs: list[np.ndarray]) -> None:
    scores = []
    for model in models:
        seen, unseen = map(model.fit(inputs[0]).transform, inputs)
        accuracy = knn_accuracy(seen, labels[0], unseen, labels[1])
        scores.append((accuracy, linear_r2(seen, brightness[0], unseen, brightness[1])))
    (accuracy, r2), (low, _), (high, _) = (f(scores, axis=0) for f in (np.mean, np.min, np.max))
    print(
        f"{name}: class {accuracy:.3f} ({low:.3f} to {high:.3f}), brightness R2 {r2:.2f}",
        flush=True,
    )


for network in (None, "microsoft/resnet-50", "facebook/dinov2-small"):
    inputs = [
        pretrained_features(p, network, size=size).to_numpy() if network else p for p in pictures
    ]
    flat = [part.reshape(len(part), -1).astype("f4") for part in inputs]
    name = network or "pixels"
    judge(f"{name}, PCA", [PCA(2, random_state=0)], flat)
    judge(f"{name}, untrained", [DrLIM(max_steps=0, random_state=s) for s in range(3)], inputs)
    judge(f"{name}, DrLIM", [DrLIM(random_state=s) for s in range(3)], inputs)
