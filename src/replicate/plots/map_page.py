"""A map of a user's samples, as one page that needs no network."""

import base64
from collections.abc import Sequence
from importlib.resources import files
from io import BytesIO
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from replicate.plots.thumbnails import colours_of, displayable, on_a_plane

MOST_POINTS, MOST_PICTURES = 100_000, 10_000  # of more, a random choice is shown
THUMBNAIL = (64, 64)


def write_map_page(
    path: Path,
    ids: Sequence[str],
    points: np.ndarray,
    pictures: np.ndarray | None,
    groups: list[str] | None,
) -> None:
    most = MOST_POINTS if pictures is None else MOST_PICTURES
    rows = np.sort(np.random.default_rng(0).permutation(len(points))[:most])
    places, axes = on_a_plane(points)
    if axes[1] == "sample":
        places = places / np.ptp(places, axis=0).clip(1e-30)
    labels = [groups[row] if groups else "" for row in rows]
    colours, legend = colours_of(labels)
    samples = {
        "places": places[rows].astype(float).round(6).tolist(),
        "ids": [ids[row] for row in rows],
        "groups": labels if len(set(labels)) > 1 else [],
        "colours": colours.tolist(),
        "pictures": [] if pictures is None else list(map(_inline, displayable(pictures[rows]))),
    }
    source = (files("replicate.plots") / "map_page.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, trim_blocks=True)
    text = page.render(samples=samples, legend=legend, axes=axes, shown=len(rows), all=len(points))
    path.write_text(text, "utf-8", errors="replace")


def _inline(picture: np.ndarray) -> str:
    image, content = Image.fromarray((255 * picture).astype(np.uint8)), BytesIO()
    image.thumbnail(THUMBNAIL)
    image.save(content, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
