"""Up to four views of NYU's rooms, contrasted patch by patch and judged by segmentation."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import cross_entropy

from replicate.datasets import Dataset
from replicate.datasets.nyu import CLASSES, FOCAL_LENGTH, resized_scene
from replicate.encoders import mlp, view_encoder
from replicate.experiments.batches import fit_on_batches, untrained
from replicate.experiments.run import HeldOut
from replicate.losses.infonce import multiview_loss, view_pairs
from replicate.losses.patches import global_local_loss, same_place_loss
from replicate.segmentation import (
    HIDDEN,
    Segmentation,
    class_weights,
    hypercolumns,
    labels_at_places,
    segmentation_probe,
)
from replicate.training import Schedule
from replicate.views import lab_views
from replicate.views.geometry import surface_normals
from replicate.views.patches import nearby_patches

PatchLoss = Literal["same_place", "global_local", "whole_image"]
VIEWS = {"L": slice(0, 1), "ab": slice(1, 3), "depth": slice(3, 4), "normals": slice(4, 7)}
EMBEDDING = 64


class Rooms(NamedTuple):
    views: np.ndarray  # (n, 7, h, w) float16, in the order of VIEWS
    labels: np.ndarray  # (n, h, w)


@dataclass(frozen=True)
class Recipe:
    views: tuple[str, ...]  # the first is the core
    objective: PatchLoss | Literal["untrained", "supervised"]
    graph: str
    schedule: Schedule
    batch: int
    crop: int
    jitter: int
    width: int
    temperature: float


def split_rooms(nyu: Dataset, height: int, held_out: HeldOut) -> tuple[Rooms, Rooms]:
    """The official split, or with a fifth of the training scenes as validation scenes.

    Those come in runs of ten, since neighbouring scenes often show one room.
    """
    if height % 24:
        raise ValueError(f"height must be a multiple of 24, got {height}")
    width = height * 4 // 3
    train, test = np.flatnonzero(~nyu["test"]), np.flatnonzero(nyu["test"])
    if held_out == "validation":
        held = np.arange(len(train)) // 10 % 5 == 0
        train, test = train[~held], train[held]

    def rooms(rows: np.ndarray) -> Rooms:
        views = np.empty((len(rows), 7, height, width), np.float16)
        labels = np.empty((len(rows), height, width), np.uint8)
        for place, row in enumerate(rows):
            scene = (nyu["images"][row], nyu["depth"][row], nyu["labels"][row])
            image, depth, labels[place] = resized_scene(*scene, (width, height))
            views[place] = four_views(torch.tensor(image), torch.tensor(depth))
        return Rooms(views, labels)

    return rooms(train), rooms(test)


def four_views(image: Tensor, millimetres: Tensor) -> Tensor:
    """L, ab, log depth and normals of one scene, as seven channels with a spread of about 1."""
    metres = millimetres[None, None].clamp(min=100) / 1000
    normals = surface_normals(metres, FOCAL_LENGTH * metres.shape[-1])
    views = [*lab_views(image.permute(2, 0, 1)[None]), 2 * (metres.log() - 1), 2 * normals]
    return torch.cat(views, dim=1)[0]


class RoomEncoders(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe, self.parts = recipe, [VIEWS[name] for name in recipe.views]
        self.encoders = nn.ModuleList(
            view_encoder(part.stop - part.start, recipe.width) for part in self.parts
        )

    def forward(self, stacked: Tensor) -> list[Tensor]:
        return self.encode([stacked[:, part].float() for part in self.parts])

    def encode(self, views: list[Tensor]) -> list[Tensor]:
        """Each view's local features, shape (n, places, 8 * width)."""
        return [e(view).flatten(2).mT for e, view in zip(self.encoders, views, strict=True)]

    def crops(self, stacked: Tensor, generator: Generator) -> list[Tensor]:
        views = [stacked[:, part] for part in self.parts]
        return nearby_patches(views, self.recipe.crop, self.recipe.jitter, generator)


class PatchContrast(RoomEncoders):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        features = 8 * recipe.width
        self.local_heads, self.global_heads = (
            nn.ModuleList(mlp(features, features, EMBEDDING) for _ in self.parts) for _ in range(2)
        )

    def loss(self, stacked: Tensor, rows: Tensor, generator: Generator) -> Tensor:
        objective, graph, tau = self.recipe.objective, self.recipe.graph, self.recipe.temperature
        maps = self.encode(self.crops(stacked, generator))
        whole = [head(m.mean(dim=1)) for head, m in zip(self.global_heads, maps, strict=True)]
        if objective == "whole_image":
            return multiview_loss(whole, graph, tau)
        local = [head(m) for head, m in zip(self.local_heads, maps, strict=True)]
        pairs = view_pairs(len(maps), graph)
        if objective == "same_place":
            terms = [same_place_loss(local[i], local[j], tau) for i, j in pairs]
        else:
            both_ways = pairs + [(j, i) for i, j in pairs]
            terms = [global_local_loss(whole[i], local[j], tau) for i, j in both_ways]
        return torch.stack(terms).sum()


class Segmenter(RoomEncoders):
    """The L encoder, trained together with a head like the probe's. Its input is L and labels."""

    weights: Tensor

    def __init__(self, recipe: Recipe, labels: Tensor) -> None:
        super().__init__(recipe)
        self.head = mlp(15 * recipe.width, HIDDEN, len(CLASSES) - 1)
        self.register_buffer("weights", class_weights(labels_at_places(labels), len(CLASSES) - 1))

    def loss(self, stacked: Tensor, rows: Tensor, generator: Generator) -> Tensor:
        (crops,) = nearby_patches([stacked], self.recipe.crop, 0, generator)
        scores = self.head(hypercolumns(self.encoders[0], crops[:, :1]))  # type: ignore[arg-type]
        classes = labels_at_places(crops[:, 1]).flatten()
        return cross_entropy(scores.flatten(0, 2), classes, self.weights, ignore_index=-1)


def fit_rooms(rooms: Rooms, recipe: Recipe, seed: int, device: torch.device) -> nn.Module:
    views, labels = torch.as_tensor(rooms.views), torch.as_tensor(rooms.labels)
    how = (recipe.batch, recipe.schedule, seed, device)
    if recipe.objective == "untrained":
        return untrained(lambda: RoomEncoders(recipe), views, recipe.batch, seed)
    if recipe.objective == "supervised":
        labelled = torch.cat([views[:, VIEWS["L"]], labels[:, None].half()], dim=1)
        return fit_on_batches(lambda: Segmenter(recipe, labels), labelled, *how).network
    return fit_on_batches(lambda: PatchContrast(recipe), views, *how).network


def train_and_segment(
    split: tuple[Rooms, Rooms],
    recipe: Recipe,
    probed: int,
    probe_steps: int,
    seed: int,
    device: torch.device,
) -> dict[str, Segmentation]:
    """Train, then segment the test scenes from each of the first ``probed`` views alone."""
    encoders = fit_rooms(split[0], recipe, seed, device).to(device).get_submodule("encoders")
    results = {}
    for name, encoder in zip(recipe.views[:probed], encoders.children(), strict=False):
        train, test = (
            (torch.as_tensor(part.views)[:, VIEWS[name]], torch.as_tensor(part.labels))
            for part in split
        )
        results[name] = segmentation_probe(encoder, train, test, probe_steps, seed)  # type: ignore[arg-type]
    return results
