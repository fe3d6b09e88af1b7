"""The recipe that both parts of chapter 6 train by, and its miniature for a signature."""

from dataclasses import dataclass

from pydantic import PositiveFloat, PositiveInt

from replicate.setups import photographs
from replicate.setups.fields import Side

MINIATURE = {"batch": 16, "width": 8, "stored_size": 32}
THINNING = {"stl10": 13}


@dataclass(frozen=True)
class RecipeSettings(photographs.PhotographSettings):
    stored_size: Side = 64
    width: PositiveInt = 24
    steps: PositiveInt = 3200
    peak_rate: PositiveFloat = 3.5e-3
