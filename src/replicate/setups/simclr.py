"""SimCLR's arm: one encoder, which reads two changed copies of a photograph."""

from dataclasses import dataclass

from replicate.methods.cmc import Branches
from replicate.methods.rivals import SimCLR
from replicate.models.encoders import picture_head
from replicate.setups.photographs import PhotographArm, PhotographSettings, arm_for
from replicate.views.view_sets import ChangedCopies


@dataclass(frozen=True)
class SimCLRArm(PhotographArm):
    def new_model(self, samples: int = 0) -> Branches:
        (encoder,) = self.encoders()
        return SimCLR(encoder, picture_head(encoder.width), self.recipe.temperature)


def simclr_arm_for(settings: PhotographSettings, width: int, distortion: float) -> SimCLRArm:
    """Return the arm of an encoder of this width, with the settings' rate and temperature."""
    cmc = arm_for(settings)
    views = ChangedCopies(settings.size, settings.smallest_area, distortion)
    return SimCLRArm(cmc.encoder, cmc.recipe, views, widths=(width,))
