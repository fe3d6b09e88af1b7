"""A whole step of CMC: its bank, its crops, and how much of the processor it uses."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch
from losses import BANKS, BATCH, NEGATIVES
from PIL import Image
from skimage.color import rgb2lab
from timing import Row, in_turns
from torch import Generator, Tensor
from torch.utils.flop_counter import FlopCounterMode

from replicate.experiments.stl10 import SETTINGS
from replicate.setups.photographs import arm_for
from replicate.views import random_crops, rgb_to_lab
from replicate.views.crops import resample

CHAPTER = replace(SETTINGS["cpu"], batch=BATCH)
SIDE = 1024  # of the matrices in the large product
GOALS_BY_WIDTH = {16: 0.65, 32: 0.85}  # as shares of that product's rate


def pictures() -> np.ndarray:
    shape = (BATCH, 3, CHAPTER.stored_size, CHAPTER.stored_size)
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


def training_step(
    shared: bool = False, bank: int = 0, width: int = CHAPTER.width
) -> Callable[[], None]:
    """Return a function that takes one step. With ``bank=0``, the batch gives the negatives."""
    settings = replace(CHAPTER, width=width)
    arm = arm_for(settings, negatives=NEGATIVES if bank else 0, shared_negatives=shared)
    model = arm.cmc(bank)
    lab = arm.views.stored(pictures())
    generator = Generator()
    optimiser = arm.recipe.schedule.optimiser(list(model.parameters()), 0)

    def step() -> None:
        rows = torch.randperm(bank or BATCH)[:BATCH]
        batch = [view.index_select(0, rows % BATCH).float() for view in lab]
        loss = model.loss(arm.views.drawn(batch, generator), rows, generator)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return step


def bank_step(rounds: int) -> Iterator[Row]:
    sides = {}
    for size in BANKS:
        sides[f"A step, bank of {size:,}, shared negatives"] = training_step(True, size)
        sides[f"A step, bank of {size:,}, own negatives"] = training_step(False, size)
    seconds = in_turns(sides | {"batch": training_step()}, rounds)
    for work in sides:
        cost = seconds[work] / seconds["batch"]
        yield Row(work, "A step with the batch's negatives", cost, "{:.2f}x the time", most=1.2)


def one_by_one(images: list[Image.Image], boxes: np.ndarray) -> np.ndarray:
    """Return Lab crops (n, size, size, 3), from boxes (n, 4) as ``resample`` takes them."""
    crops = []
    size = (CHAPTER.size, CHAPTER.size)
    for image, (x, y, width, height) in zip(images, boxes, strict=True):
        corners = (np.array([x - width, y - height, x + width, y + height]) + 1) * image.width / 2
        crop = image.transform(size, Image.Transform.EXTENT, corners, Image.Resampling.BILINEAR)
        crops.append(rgb2lab(np.asarray(crop, np.float32) / 255))
    return np.stack(crops)


def check_crops(rgb: Tensor, images: list[Image.Image], boxes: np.ndarray) -> None:
    ours = rgb_to_lab(resample(rgb, *torch.as_tensor(boxes).float().T, CHAPTER.size))
    # Pillow rounds each crop to bytes, which moves a colour by about a unit of Lab.
    np.testing.assert_allclose(ours.permute(0, 2, 3, 1), one_by_one(images, boxes), atol=2)


def crops(rounds: int) -> Iterator[Row]:
    rgb = torch.as_tensor(pictures())
    random = np.random.default_rng(0)
    generator = Generator()
    images = [Image.fromarray(image.permute(1, 2, 0).numpy()) for image in rgb]
    boxes = random.uniform([-0.2, -0.2, 0.5, 0.5], [0.2, 0.2, 0.8, 0.8], (BATCH, 4))
    boxes[::2, 2] *= -1  # flips
    check_crops(rgb, images, boxes)
    views = arm_for(CHAPTER).views
    crop = (CHAPTER.size, CHAPTER.smallest_area, generator)
    stored = views.stored(rgb.numpy())
    lab = torch.cat(stored, dim=1)
    sides = {
        "peer": lambda: one_by_one(images, boxes),
        "Crop, flip and Lab": lambda: rgb_to_lab(random_crops(rgb, *crop)),
        "Crop and flip, from Lab converted once": lambda: random_crops(lab.float(), *crop),
        "both views": lambda: views.drawn([view.float() for view in stored], generator),
        "step": training_step(),
    }
    seconds = in_turns(sides, rounds)
    for work in ("Crop, flip and Lab", "Crop and flip, from Lab converted once"):
        gain = seconds["peer"] / seconds[work]
        yield Row(work, "Pillow and scikit-image", gain, "{:.1f}x as fast", least=20)
    share = seconds["both views"] / seconds["step"]
    yield Row(
        "Both views' crops", "The whole step", share, "{:.0%} of the time", most=0.1, in_book=False
    )


def rates(sides: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, np.ndarray]:
    """Return each side's floating-point operations a second, in each round."""
    counts = {}
    for name, work in sides.items():
        with FlopCounterMode(display=False) as counter:
            work()
        counts[name] = counter.get_total_flops()
    return {name: counts[name] / seconds for name, seconds in in_turns(sides, rounds).items()}


def operations(rounds: int) -> Iterator[Row]:
    matrix = torch.randn(SIDE, SIDE)
    beside = f"A product of {SIDE}x{SIDE} matrices"
    for width, goal in GOALS_BY_WIDTH.items():
        sides = {"step": training_step(width=width), "product": lambda: matrix @ matrix}
        rate = rates(sides, rounds)
        share = rate["step"] / rate["product"]
        yield Row(f"A step at width {width}", beside, share, "{:.0%} of its rate", least=goal)
