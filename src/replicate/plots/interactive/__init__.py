"""Figures to play with. ``book/static/interactive.js`` draws them, with plotly."""

__all__: list[str] = []
