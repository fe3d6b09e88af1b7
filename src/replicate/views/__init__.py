"""Ways to present an image to a network."""

from replicate.views.grey import SHIFTS, padded, shifted, standardised

__all__ = ["SHIFTS", "padded", "shifted", "standardised"]
