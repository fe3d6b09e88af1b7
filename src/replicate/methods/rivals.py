"""What CMC is set against, on the same encoders: no training, prediction, labels and SimCLR."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import cross_entropy, interpolate, l1_loss, mse_loss

from replicate.devices import Device, seed_device
from replicate.losses.simclr import nt_xent
from replicate.methods.cmc import Branches
from replicate.metrics import segmentation
from replicate.models.encoders import Encoder, mlp, view_decoder


@torch.no_grad()
def untrained(
    encoders: Callable[[], Sequence[nn.Module]],
    read: Callable[[Branches, Tensor], Any],
    samples: Tensor,
    batch: int,
    seed: int,
    device: Device,
) -> Branches:
    """The encoders that training starts from, with batch normalisation fitted to the samples."""
    seed_device(seed)
    model, generator = Branches(encoders()).to(device), Generator().manual_seed(seed)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None  # a plain mean over the batches
    for _ in range(8):
        read(model, samples[torch.randperm(len(samples), generator=generator)[:batch]].to(device))
    return model.cpu().eval()


class Predictive(Branches):
    """Each of two views paints the other, from its encoder's maps before they are pooled."""

    def __init__(self, encoders: Sequence[Any], channels: Sequence[int], regression: str) -> None:
        targets = zip(encoders, reversed(channels), strict=True)
        super().__init__(encoders, [view_decoder(e[0].width, other) for e, other in targets])
        self.error = l1_loss if regression == "l1" else mse_loss

    def forward(self, views: Sequence[Tensor]) -> list[Tensor]:
        branches = zip(self.encoders, self.heads, views, strict=True)
        return [interpolate(decode(e[0](view)), view.shape[2:]) for e, decode, view in branches]

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        """Paint each crop's ab from its L, and its L from its ab."""
        (light, colour), (guessed_colour, guessed_light) = views, self(views)
        return self.error(guessed_colour, colour) + self.error(guessed_light, light)


class Supervised(Branches):
    labels: Tensor

    def __init__(self, encoders: Sequence[Encoder], labels: np.ndarray) -> None:
        super().__init__(encoders)
        self.register_buffer("labels", torch.tensor(labels))
        self.classifier = nn.Linear(sum(e.width for e in encoders), int(labels.max()) + 1)

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        scores = self.classifier(torch.cat(self.features(views), dim=1))
        return cross_entropy(scores, self.labels[rows])


class Segmenter(Branches):
    """An encoder of one channel, trained together with a head like the segmentation probe's."""

    weights: Tensor

    def __init__(self, encoder: Encoder, labels: Tensor, classes: int) -> None:
        width = segmentation.hypercolumns(encoder.eval(), torch.zeros(1, 1, 32, 32)).shape[-1]
        super().__init__([encoder], [mlp(width, segmentation.HIDDEN, classes)])
        at_places = segmentation.labels_at_places(labels)
        self.register_buffer("weights", segmentation.class_weights(at_places, classes))

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        """The one view holds the picture and its labels as two channels, cropped together."""
        (crops,) = views
        scores = self.heads[0](segmentation.hypercolumns(self.encoders[0], crops[:, :1]))
        classes = segmentation.labels_at_places(crops[:, 1]).flatten()
        return cross_entropy(scores.flatten(0, 2), classes, self.weights, ignore_index=-1)


class SimCLR(Branches):
    """One encoder for both copies of an image (Chen et al. 2020)."""

    def __init__(self, encoder: Encoder, head: Encoder, temperature: float) -> None:
        super().__init__([encoder], [head])
        self.temperature = temperature

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        """The one view holds the first copy of every image, and then the second."""
        first, second = self(views)[0].chunk(2)
        return nt_xent(first, second, self.temperature)
