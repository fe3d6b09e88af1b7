"""Does DrLIM need a margin, or will a push that fades with distance do?"""

from dataclasses import dataclass

import numpy as np
import torch

from replicate.claims import Claim, Comparison
from replicate.graphs import nearest_neighbour_graph
from replicate.losses import attraction
from replicate.metrics import knn_accuracy
from replicate.models import mnist_network
from replicate.samplers import edge_sampler
from replicate.training import Schedule, embed, train
from replicate.views import padded


@dataclass(frozen=True)
class Settings:
    seeds: int = 5
    dataset: str = "mnist"  # loaded into run.data; the quick profile gets a stand-in
    images: int = 4000
    steps: int = 500


SETTINGS = {"quick": Settings(1, images=300, steps=50), "cpu": Settings(), "gpu": Settings()}

# Fix a criterion before you see a result.
CLAIMS = [
    Claim(
        "soft_push.digits",
        "soft_push",
        "A push that fades with distance also sorts 4s from 9s.",
        "15-NN digit accuracy is higher than that of the untrained network.",
        Comparison(("accuracy", "untrained_accuracy")),
        kind="extension",
    )
]


def draw(run, seed, test):
    """4s and 9s from the test set, or from the training set."""
    data = run.data[run.settings.dataset]
    rows = np.flatnonzero(np.isin(data["labels"], (4, 9)) & (data["test"] == test))
    rows = np.random.default_rng(seed).permutation(rows)[: run.settings.images]
    return padded(data["images"][rows]), data["labels"][rows]


def fit(images, steps, trial):
    sample = edge_sampler(nearest_neighbour_graph(images), 64, device=trial.device)
    on_device = torch.as_tensor(images).to(trial.device)

    def batch_loss(network, generator):
        pairs = sample(generator)
        points = network(on_device[pairs.samples])
        distance = (points[pairs.first] - points[pairs.second]).norm(dim=1)
        pull, push = attraction(distance[~pairs.dissimilar]), (-distance[pairs.dissimilar]).exp()
        return pull.mean() + 0.1 * push.mean()

    return train(mnist_network, batch_loss, Schedule(steps, 5e-3), **vars(trial))[0].cpu()


def trained(run, seed):
    """``run.once`` lets the notebook and the record share one training, and resumes it."""
    return run.once(fit, draw(run, seed, test=False)[0], run.settings.steps, run.trial(seed))


def measure(run, seed):
    (seen, seen_labels), (unseen, labels) = (draw(run, seed, test) for test in (False, True))
    networks = {"accuracy": trained(run, seed)}
    torch.manual_seed(seed)
    networks["untrained_accuracy"] = mnist_network()
    return {
        name: knn_accuracy(embed(network, seen), seen_labels, embed(network, unseen), labels)
        for name, network in networks.items()
    }


def signed_scores(run, measured):
    """What, beside the first losses, tells whether a result is stale. An accuracy can flip
    between processors, so this takes a score that cannot.
    """
    return {"spread": embed(trained(run, 0), draw(run, 0, test=True)[0]).std(axis=0).sum()}
