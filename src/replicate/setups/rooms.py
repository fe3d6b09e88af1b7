"""Training on views of rooms with a patch loss, and segmenting them from frozen features."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Generator, Tensor

from replicate.datasets.nyu import CLASSES, VIEWS, Rooms, split_rooms
from replicate.devices import Device, own_random_state
from replicate.methods.cmc import Branches, Recipe
from replicate.methods.patches import PatchContrastive
from replicate.methods.rivals import Segmenter
from replicate.metrics.segmentation import STRIDE, Segmentation, segmentation_probe
from replicate.models.encoders import Encoder, layer_widths
from replicate.runs.run import Run
from replicate.runs.settings import TrainingSettings, named
from replicate.runs.validators import Data, checked_by, multiple_of, require_range
from replicate.setups.arms import Arm
from replicate.setups.fields import RoomDataset
from replicate.training.batches import Batches, random_batches
from replicate.training.loop import Trial
from replicate.views.patches import nearby_patches

PatchLoss = Literal["global_local", "same_place", "whole_image"]
CHANNELS = VIEWS | {"labels": slice(7, 8)}  # of what ``with_labels`` returns


def _check_crop(crop: int, settings: "RoomSettings", data: Data) -> None:
    height = settings.room_height
    jitter = settings.room_jitter
    reason = f"a crop and room_jitter={jitter} must fit in room_height={height}"
    require_range(crop, 16, height - jitter, reason)
    if crop % STRIDE:
        raise ValueError(f"it must be a multiple of {STRIDE}, the pixels between labelled places")


def _check_batch(batch: int, settings: "RoomSettings", data: Data) -> None:
    dataset = data[settings.room_dataset]
    count = int(np.sum(~dataset["test"]))
    if settings.held_out == "validation":
        train, _ = split_rooms(dataset, 24, "validation")  # tiny, since they are only counted
        count = len(train.labels)
    require_range(batch, 2, count, f"there are {count} scenes to train on")


def _check_layers(count: int, settings: "RoomSettings", data: Data) -> None:
    with own_random_state(torch.device("cpu")):
        encoder = named("encoder", settings.encoder)(1, width=1)
    layers = len(layer_widths(encoder))
    require_range(count, 1, layers, f"the encoder has {layers} layers")


LayerCount = Annotated[int, checked_by(_check_layers)]


@dataclass(frozen=True)
class RoomSettings(TrainingSettings):
    optimiser: str = "muon"
    room_dataset: RoomDataset = "nyu"
    encoder: str = "lean"
    width: PositiveInt = 16
    room_height: Annotated[int, multiple_of(24)] = 72
    room_crop: Annotated[int, checked_by(_check_crop)] = 48
    room_jitter: NonNegativeInt = 8
    room_steps: PositiveInt = 400
    room_batch: Annotated[int, checked_by(_check_batch)] = 32
    room_rate: PositiveFloat = 7e-3
    room_temperature: PositiveFloat = 0.2
    patch_loss: PatchLoss = "global_local"
    local_layers: LayerCount = 3  # so many of the first layers give that loss its local features


QUICK: dict[str, Any] = {
    "seeds": 1,
    "width": 4,
    "room_height": 48,
    "room_crop": 32,
    "room_jitter": 4,
    "room_steps": 50,
    "room_rate": 0.02,
    "room_batch": 8,
}
GPU: dict[str, Any] = {
    "width": 48,
    "room_height": 120,
    "room_crop": 96,
    "room_jitter": 12,
    "room_batch": 64,
}


@dataclass(frozen=True)
class RoomArm(Arm):
    """An arm whose samples are scenes (n, channels, h, w), with their views in CHANNELS' order."""

    views: tuple[str, ...]  # the first is the core
    width: int
    objective: PatchLoss | Literal["untrained", "supervised"]
    crop: int
    jitter: int
    local_layers: int

    def channels_and_widths(self) -> list[tuple[int, int]]:
        return [(CHANNELS[name].stop - CHANNELS[name].start, self.width) for name in self.views]

    def encoders(self) -> list[Encoder]:
        """Return encoders that keep their maps, which the patch losses and the probe need."""
        return self.map_encoders()

    def new_model(self, samples: int) -> PatchContrastive:
        return PatchContrastive(self.encoders(), self.recipe, self.objective, self.local_layers)

    def batches(self, samples: np.ndarray, device: Device) -> Batches:
        stacked = torch.as_tensor(samples)
        stored = self.views_of(stacked)
        if self.objective == "supervised":
            stored = [torch.cat([*stored, stacked[:, CHANNELS["labels"]]], dim=1)]
        return random_batches(stored, device, self.crops)

    def read(self, model: Branches, pictures: Tensor) -> list[Tensor]:
        return model.features(self.views_of(pictures.float()))

    def views_of(self, stacked: Tensor) -> list[Tensor]:
        return [stacked[:, CHANNELS[name]] for name in self.views]

    def crops(self, views: list[Tensor], generator: Generator) -> list[Tensor]:
        return nearby_patches(views, self.crop, self.jitter, generator)


def draw_rooms(run: Run[Any]) -> tuple[Rooms, Rooms]:
    """Return the run's training and held-out scenes."""
    settings: RoomSettings = run.settings
    dataset = run.data[settings.room_dataset]
    return run.once(split_rooms, dataset, settings.room_height, settings.held_out)


def room_arm(settings: RoomSettings) -> RoomArm:
    """Return the arm with four views on the core graph."""
    schedule = settings.schedule(settings.room_steps, settings.room_rate)
    return RoomArm(
        encoder=named("encoder", settings.encoder),
        recipe=Recipe(schedule, settings.room_batch, settings.room_temperature, "core"),
        views=tuple(VIEWS),
        width=settings.width,
        objective=settings.patch_loss,
        crop=settings.room_crop,
        jitter=settings.room_jitter,
        local_layers=settings.local_layers,
    )


def with_labels(rooms: Rooms) -> np.ndarray:
    """Return the scenes' views, with their class numbers as one more channel."""
    return np.concatenate([rooms.views, rooms.labels[:, None].astype(np.float16)], axis=1)


def fit_rooms(rooms: Rooms, arm: RoomArm, trial: Trial) -> Branches:
    """Return the encoders that the arm's objective gives."""
    if arm.objective == "untrained":
        return arm.untrained(rooms.views, trial.seed, trial.device)
    if arm.objective == "supervised":
        return arm.fit(with_labels(rooms), trial, partial(_segmenter, rooms, arm)).network
    return arm.fit(rooms.views, trial).network


def _segmenter(rooms: Rooms, arm: RoomArm) -> Segmenter:
    (encoder,) = arm.encoders()
    return Segmenter(encoder, torch.as_tensor(rooms.labels), len(CLASSES) - 1)


def _view_and_labels(rooms: Rooms, name: str) -> tuple[Tensor, Tensor]:
    return torch.as_tensor(rooms.views)[:, VIEWS[name]], torch.as_tensor(rooms.labels)


def train_and_segment(
    split: tuple[Rooms, Rooms], arm: RoomArm, probed: int, probe_steps: int, trial: Trial
) -> dict[str, Segmentation]:
    """Train, then segment the test scenes from each of the first ``probed`` views alone."""
    train, test = split
    model = fit_rooms(train, arm, trial)
    results = {}
    for name, encoder in zip(arm.views[:probed], model.encoders, strict=False):
        results[name] = segmentation_probe(
            encoder, _view_and_labels(train, name), _view_and_labels(test, name), probe_steps, trial
        )
    return results
