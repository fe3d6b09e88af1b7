"""Figures to play with. ``book/static/interactive.js`` draws them, with plotly."""
