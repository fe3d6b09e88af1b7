"""The budgets, and what the pilots chose for each method."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from replicate.setups.fields import Distortion, Side
from replicate.setups.photographs import PhotographDataset, PhotographSettings


@dataclass(frozen=True)
class Settings(PhotographSettings):
    """Here ``optimiser``, ``peak_rate`` and ``temperature`` are those of the book's recipe."""

    dataset: PhotographDataset = "tiny_imagenet"
    stored_size: Side = 64
    probed: Annotated[int, Field(ge=100)] = 20_000  # the most training pictures that a probe gets
    width: PositiveInt = 8
    steps: PositiveInt = 1000
    own_steps: PositiveInt = 1000  # of the reader's own trainings
    shared_negatives: bool = True
    authors_rate: PositiveFloat = 0.018
    softmax_rate: PositiveFloat = 0.03
    moco_rate: PositiveFloat = 0.03
    moco_momentum: Annotated[float, Field(ge=0, lt=1)] = 0.998
    predictive_rate: PositiveFloat = 0.3
    simclr_rate: PositiveFloat = 8e-3
    simclr_temperature: PositiveFloat = 0.2
    distortion: Distortion = 0.5


# Each budget takes six to eight times the operations of the one before.
SMALL = Settings()
MIDDLE = Settings(width=16, steps=2000)
LARGE = Settings(width=24, steps=6000)
FOURTH = Settings(width=48, steps=5000, batch=256)
TOY = Settings(seeds=1, stored_size=24, size=16, steps=20, own_steps=300, batch=48)
