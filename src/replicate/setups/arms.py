"""An arm: one variant in an experiment of CMC, with its encoders, training and untrained control.

Photographs, rooms and clips each say what their views are, and how to draw and to read them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from replicate.devices import Device
from replicate.methods.cmc import Branches, Contrastive, Recipe, fit_views
from replicate.methods.rivals import untrained
from replicate.models.encoders import Encoder, picture_head, pooled
from replicate.training.batches import Batches
from replicate.training.loop import Fit, Trial


@dataclass(frozen=True)
class Arm(ABC):
    encoder: Callable[..., Encoder]  # makes an encoder of maps, from a view's channels and a width
    recipe: Recipe

    @abstractmethod
    def channels_and_widths(self) -> list[tuple[int, int]]:
        """Return each view's number of channels, with the width of its encoder."""

    @abstractmethod
    def batches(self, samples: np.ndarray, device: Device) -> Batches:
        """Store the samples' views on the device, and return a function that draws a batch."""

    @abstractmethod
    def read(self, model: Branches, pictures: Tensor) -> Any:
        """Return the features that a probe reads from a batch of whole pictures."""

    def map_encoders(self) -> list[Encoder]:
        """Return a new encoder for each view, which gives maps of features."""
        shapes = self.channels_and_widths()
        return [self.encoder(channels, width=width) for channels, width in shapes]

    def encoders(self) -> list[Encoder]:
        """Return a new encoder for each view, which gives the features that a probe reads."""
        return [pooled(maps) for maps in self.map_encoders()]

    def heads(self, encoders: Sequence[Encoder]) -> Sequence[nn.Module]:
        """Return a new head for each encoder, which gives the embeddings that the loss scores."""
        return [picture_head(encoder.width) for encoder in encoders]

    def cmc(self, samples: int = 0, kind: type[Contrastive] = Contrastive) -> Contrastive:
        """Return a new model. With a memory bank, it needs the number of ``samples``.

        The model's ``banks`` then hold a bank for each view, whose ``momentum`` starts as 0.5.
        """
        encoders = self.encoders()
        return kind(encoders, self.heads(encoders), self.recipe, samples)

    def new_model(self, samples: int) -> nn.Module:
        """Return the model that this arm trains on so many samples."""
        return self.cmc(samples)

    def fit(
        self,
        samples: np.ndarray,
        trial: Trial,
        build: Callable[[], nn.Module] | None = None,
        **options: Any,
    ) -> Fit:
        """Train the arm's model on the samples, or the one that ``build()`` makes.

        The result has the trained ``network``, and its ``losses`` at every step. The ``options``
        go to the training loop.
        """
        if build is None:
            build = partial(self.new_model, len(samples))
        return fit_views(build, self.batches(samples, trial.device), self.recipe, trial, **options)

    def untrained(self, pictures: np.ndarray, seed: int, device: Device = "cpu") -> Branches:
        """Return the encoders that training starts from, with batch normalisation fitted."""
        samples = torch.as_tensor(pictures)
        return untrained(self.encoders, self.read, samples, self.recipe.batch, seed, device)
