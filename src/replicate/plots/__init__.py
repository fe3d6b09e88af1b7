"""Figures that several places draw. One that a single cell draws stands in that cell."""
