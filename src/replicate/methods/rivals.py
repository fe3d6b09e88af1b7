"""What CMC is set against, on the same encoders: no training, prediction, labels and SimCLR."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import cross_entropy, interpolate, l1_loss, mse_loss

from replicate.devices import Device, seed_device
from replicate.errors import InputError
from replicate.losses.simclr import nt_xent
from replicate.methods.cmc import Branches
from replicate.metrics import segmentation
from replicate.models.encoders import Encoder, layer_widths, mlp, view_decoder

REGRESSIONS = {"l1": l1_loss, "l2": mse_loss}


@torch.no_grad()
def untrained(
    encoders: Callable[[], Sequence[nn.Module]],
    read: Callable[[Branches, Tensor], Any],
    samples: Tensor,
    batch: int,
    seed: int,
    device: Device,
) -> Branches:
    """Return the encoders that training starts from, with batch normalisation fitted to samples.

    ``read(model, batch)`` must put a batch of the samples through the encoders.
    """
    seed_device(seed)
    model = Branches(encoders()).to(device)
    generator = Generator().manual_seed(seed)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None  # a plain mean over the batches
    for _ in range(8):
        rows = torch.randperm(len(samples), generator=generator)[:batch]
        read(model, samples[rows].to(device))
    return model.cpu().eval()


class Predictive(Branches):
    """Each of two views predicts the other, from its encoder's maps before they are pooled."""

    def __init__(self, encoders: Sequence[Any], channels: Sequence[int], regression: str) -> None:
        if regression not in REGRESSIONS:
            known = ", ".join(REGRESSIONS)
            raise InputError(f"unknown regression {regression!r}: choose from {known}")
        decoders = []
        for encoder, other_channels in zip(encoders, reversed(channels), strict=True):
            convolutions = encoder[0]
            decoders.append(view_decoder(convolutions.width, other_channels))
        super().__init__(encoders, decoders)
        self.error = REGRESSIONS[regression]

    def forward(self, views: Sequence[Tensor]) -> list[Tensor]:
        """Return what each view predicts of the other."""
        predictions = []
        for encoder, decoder, view in zip(self.encoders, self.heads, views, strict=True):
            maps = encoder[0](view)
            predictions.append(interpolate(decoder(maps), view.shape[2:]))
        return predictions

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        """Predict each crop's ab from its L, and its L from its ab."""
        light, colour = views
        guessed_colour, guessed_light = self(views)
        return self.error(guessed_colour, colour) + self.error(guessed_light, light)


class OneWayPredictive(Branches):
    """The first view's encoder of maps, with a decoder that predicts the second view.

    With the regression "classes", that view holds class numbers, and 0 means unlabelled.
    """

    def __init__(self, encoder: Encoder, outputs: int, regression: str) -> None:
        decoder = view_decoder(encoder.width, outputs)
        super().__init__([encoder], [decoder])
        self.error = _class_error if regression == "classes" else REGRESSIONS[regression]

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        seen, target = views
        (prediction,) = self([seen])
        return self.error(interpolate(prediction, target.shape[2:]), target)


def _class_error(scores: Tensor, labels: Tensor) -> Tensor:
    return cross_entropy(scores, labels[:, 0].long() - 1, ignore_index=-1)


class Supervised(Branches):
    """The encoders, trained on the labels through one linear classifier."""

    labels: Tensor

    def __init__(self, encoders: Sequence[Encoder], labels: np.ndarray) -> None:
        super().__init__(encoders)
        self.register_buffer("labels", torch.tensor(labels))
        features = sum(encoder.width for encoder in encoders)
        self.classifier = nn.Linear(features, int(labels.max()) + 1)

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        scores = self.classifier(torch.cat(self.features(views), dim=1))
        return cross_entropy(scores, self.labels[rows])


class Segmenter(Branches):
    """An encoder, trained together with a head like the segmentation probe's."""

    weights: Tensor

    def __init__(self, encoder: Encoder, labels: Tensor, classes: int) -> None:
        width = sum(layer_widths(encoder))
        super().__init__([encoder], [mlp(width, segmentation.HIDDEN, classes)])
        at_places = segmentation.labels_at_places(labels)
        self.register_buffer("weights", segmentation.class_weights(at_places, classes))

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        """Return the cross-entropy of the labelled places.

        The one view has the labels as its last channel, so that they are cropped with it.
        """
        (crops,) = views
        scores = self.heads[0](segmentation.hypercolumns(self.encoders[0], crops[:, :-1]))
        classes = segmentation.labels_at_places(crops[:, -1]).flatten()
        return cross_entropy(scores.flatten(0, 2), classes, self.weights, ignore_index=-1)


class SimCLR(Branches):
    """One encoder for both copies of an image (Chen et al. 2020)."""

    def __init__(self, encoder: Encoder, head: Encoder, temperature: float) -> None:
        super().__init__([encoder], [head])
        self.temperature = temperature

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        """Return NT-Xent. The one view holds the first copy of every image, then the second."""
        first, second = self(views)[0].chunk(2)
        return nt_xent(first, second, self.temperature)
