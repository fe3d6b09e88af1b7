"""Diagrams of CMC: its idea, its two encoders and its bank."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from replicate.plots.networks import box
from replicate.plots.style import BLUE, COLOURS, GREY, ORANGE, panels

LIGHT_BLUE, LIGHT_ORANGE = "#d6e9f5", "#fbeccc"
# Each sense, what it reports, what it alone knows, and where its circle lies.
SENSES = (
    ("sight", "a brown shape", "the angle\nof the sun", (0, 0.55)),
    ("hearing", "a bark", "the room's\necho", (-0.52, -0.33)),
    ("touch", "warm fur", "your cold\nhands", (0.52, -0.33)),
)


def senses_diagram() -> Figure:
    figure, (left, right) = panels(1, 2, height=3.3)
    world = box(left, 0, 0, "one world:\na dog", colour=LIGHT_ORANGE)
    for y, colour, (sense, report, own, centre) in zip((1, 0, -1), COLOURS, SENSES, strict=False):
        box(left, 2, y, f"{sense}:\n{report}", world, colour=f"{colour}33")
        right.add_patch(Circle(centre, 0.95, facecolor=f"{colour}33", edgecolor=colour))
        right.text(*(1.75 * np.array(centre)), own, ha="center", va="center", size=9)
        right.text(
            *(np.array(centre) * (2.95, 2.95 if y == 1 else 3.7)),
            sense,
            ha="center",
            va="center",
            color=GREY,
        )
    right.text(0, -0.03, "a dog", ha="center", va="center", weight="bold")
    left.set(title="Many senses, one world", xlim=(-0.7, 2.9), ylim=(-1.5, 1.5))
    right.set(title="What they share", xlim=(-1.9, 1.9), ylim=(-1.35, 1.8), aspect="equal")
    for ax in (left, right):
        ax.set_axis_off()
    return figure


def two_encoders_diagram() -> Figure:
    figure, (ax,) = panels(height=2.9)
    node = partial(box, ax)
    photograph, features, embeddings = node(0, 0, "photo-\ngraph"), [], []
    for n, y, name, colour in ((1, 1, "lightness", LIGHT_BLUE), (2, -1, "colour", LIGHT_ORANGE)):
        view = node(1.4, y, f"{name}\n$v_{n}$", photograph)
        features.append(node(3.3, y, f"encoder {n}", view, colour=colour))
        head = node(5.2, y, f"head {n}", features[-1], colour=colour)
        embeddings.append(node(7, y, f"embedding\n$z_{n}$", head))
    node(3.3, 0, "features: what we keep", *features)
    node(8.4, 0, "loss: which\nis the partner?", *embeddings)
    ax.set(xlim=(-0.6, 9.4), ylim=(-1.4, 1.4))
    ax.set_axis_off()
    return figure


def bank_diagram() -> Figure:
    figure, (ax,) = panels(height=3.2)
    node = partial(box, ax)
    entries = []
    for row in range(7):
        colour = {2: LIGHT_BLUE, 0: LIGHT_ORANGE, 5: LIGHT_ORANGE}.get(row, "white")
        entries.append(node(3.6, 3 - row, f"entry {row + 1}", colour=colour))
    ax.text(3.6, 3.75, "the bank of colours", ha="center", color=GREY)
    node(0.8, 1, "picture 3's new\nembedding of colour")
    ax.annotate("", (3.1, 1), (1.9, 1), arrowprops={"arrowstyle": "->", "linestyle": "--"})
    ax.text(2.5, 1.2, "blend in", ha="center", color=GREY, size=9)
    anchor = node(7.6, 2.7, "the anchor: picture 3's new\nembedding of lightness")
    scores = node(7.6, 0.3, "scores", anchor, entries[0], entries[2], entries[5])
    node(7.6, -2, "loss", scores)
    ax.text(4.7, 1.05, "positive", color=BLUE, size=9)
    ax.text(4.7, -2.1, "negatives, drawn at random", color=ORANGE, size=9)
    ax.set(xlim=(-0.5, 9.2), ylim=(-3.5, 4.2))
    ax.set_axis_off()
    return figure
