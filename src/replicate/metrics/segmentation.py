"""Judging a frozen encoder by how well a small network can label each pixel from it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import cross_entropy, interpolate

from replicate.models.encoders import layer_maps, mlp
from replicate.training import Schedule, train
from replicate.training.loop import Trial

STRIDE = 4  # pixels between the places that have features
PLACES = 200  # of each training image, drawn at random
HIDDEN = 128
BATCH = 1024  # places at each step of the probe
IMAGES_AT_ONCE = 16


class Segmentation(NamedTuple):
    mean_iou: float
    pixel_accuracy: float
    examples: np.ndarray  # the predicted labels of a few test images


def hypercolumns(encoder: nn.Sequential, view: Tensor) -> Tensor:
    """Return every layer's features at every fourth pixel, shape (n, h / 4, w / 4, features)."""
    grid = [side // STRIDE for side in view.shape[2:]]
    layers = [interpolate(maps, grid, mode="bilinear") for maps in layer_maps(encoder, view)]
    return torch.cat(layers, dim=1).permute(0, 2, 3, 1)


def labels_at_places(labels: Tensor) -> Tensor:
    """Return the class at each place of ``hypercolumns``, from 0. Unlabelled becomes -1."""
    return labels[:, STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE].long() - 1


def class_weights(classes: Tensor, count: int) -> Tensor:
    """Return a weight for each class, which is larger the rarer it is.

    Without them a rare class would never be predicted, and mIoU counts all classes alike.
    """
    return torch.bincount(classes[classes >= 0], minlength=count).clamp(min=1).rsqrt()


def segmentation_scores(predicted: np.ndarray, true: np.ndarray) -> tuple[float, float]:
    """Return the mean intersection over union of the classes in ``true``, and pixel accuracy.

    Pixels whose true label is 0, unlabelled, do not count.
    """
    is_labelled = true > 0
    predicted = predicted[is_labelled]
    true = true[is_labelled]
    classes = np.flatnonzero(np.bincount(true))

    def count_by_class(labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=classes[-1] + 1)[classes]

    intersection = count_by_class(true[predicted == true])
    union = count_by_class(true) + count_by_class(predicted) - intersection
    return float((intersection / union).mean()), float(intersection.sum() / len(true))


def segmentation_probe(
    encoder: nn.Sequential,
    train_set: tuple[Tensor, Tensor],
    test_set: tuple[Tensor, Tensor],
    steps: int,
    trial: Trial,
) -> Segmentation:
    """Fit one hidden layer to the frozen encoder's hypercolumns, and score it on every test pixel.

    Each set is a view (n, channels, h, w) and its labels (n, h, w), where 0 means unlabelled.
    """
    train_view, train_labels = train_set
    test_view, test_labels = test_set
    device = trial.device
    encoder.to(device).eval()
    features, classes = _sample_places(encoder, train_view, train_labels, device)
    centre = features.mean(dim=0)
    spread = features.std(dim=0) + 1e-3
    count = int(train_labels.max())
    weights = class_weights(classes, count)

    def batch_loss(head: nn.Module, generator: Generator) -> Tensor:
        rows = torch.randint(len(classes), (BATCH,), generator=generator, device=device)
        return cross_entropy(head((features[rows] - centre) / spread), classes[rows], weights)

    def build() -> nn.Module:
        return mlp(features.shape[1], HIDDEN, count)

    head, _ = train(build, batch_loss, Schedule(steps, 1e-2), **vars(trial))

    @torch.no_grad()
    def predict(view: Tensor) -> Tensor:
        scores = head((hypercolumns(encoder, view.to(device).float()) - centre) / spread)
        scores = interpolate(scores.permute(0, 3, 1, 2), view.shape[2:], mode="bilinear")
        return (scores.argmax(dim=1) + 1).byte().cpu()

    predicted = torch.cat([predict(part) for part in test_view.split(IMAGES_AT_ONCE)]).numpy()
    mean_iou, pixel_accuracy = segmentation_scores(predicted, test_labels.numpy())
    return Segmentation(mean_iou, pixel_accuracy, predicted[example_rows(len(predicted))])


def example_rows(count: int) -> np.ndarray:
    """Return six rows, evenly spread, since neighbouring rows often show one room."""
    return np.linspace(0, count - 1, 6).astype(int)


@torch.no_grad()
def _sample_places(
    encoder: nn.Sequential, view: Tensor, labels: Tensor, device: torch.device | str
) -> tuple[Tensor, Tensor]:
    """Return the hypercolumns and the classes of about PLACES labelled places of each image."""
    generator = Generator().manual_seed(0)
    features = []
    classes = []
    image_parts = view.split(IMAGES_AT_ONCE)
    label_parts = labels_at_places(labels).split(IMAGES_AT_ONCE)
    for images, truth in zip(image_parts, label_parts, strict=True):
        labelled = (truth.flatten() >= 0).nonzero()[:, 0]
        order = torch.randperm(len(labelled), generator=generator)
        chosen = labelled[order[: PLACES * len(images)]]
        columns = hypercolumns(encoder, images.to(device).float())
        features.append(columns.flatten(0, 2)[chosen])
        classes.append(truth.flatten()[chosen])
    return torch.cat(features), torch.cat(classes).to(device)
