"""Diagrams of CMC's idea, encoders and bank, and of the methods that followed it."""

from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.patches import Circle

from replicate.plots.networks import box
from replicate.plots.style import BLUE, GREEN, GREY, LIGHT_BLUE, LIGHT_ORANGE, ORANGE, panels


class Sense(NamedTuple):
    name: str
    report: str  # what it says of the dog
    private: str  # what it alone knows
    colour: str
    centre: tuple[float, float]  # of its circle


SENSES = (
    Sense("sight", "a brown shape", "the angle\nof the sun", BLUE, (0, 0.55)),
    Sense("hearing", "a bark", "the room's\necho", ORANGE, (-0.52, -0.33)),
    Sense("touch", "warm fur", "your cold\nhands", GREEN, (0.52, -0.33)),
)


def senses_diagram() -> Figure:
    """Draw three senses that report one dog, and what they share."""
    figure, (left, right) = panels(1, 2, height=3.3)
    world = box(left, 0, 0, "one world:\na dog", colour=LIGHT_ORANGE)
    for row, sense in enumerate(SENSES):
        translucent = f"{sense.colour}33"
        box(left, 2, 1 - row, f"{sense.name}:\n{sense.report}", world, colour=translucent)
        right.add_patch(Circle(sense.centre, 0.95, facecolor=translucent, edgecolor=sense.colour))
        x, y = sense.centre
        right.text(1.75 * x, 1.75 * y, sense.private, ha="center", va="center", size=9)
        name_height = 2.95 * y if y > 0 else 3.7 * y  # just outside the circle
        right.text(2.95 * x, name_height, sense.name, ha="center", va="center", color=GREY)
    right.text(0, -0.03, "a dog", ha="center", va="center", weight="bold")
    left.set(title="Many senses, one world", xlim=(-0.7, 2.9), ylim=(-1.5, 1.5))
    right.set(title="What they share", xlim=(-1.9, 1.9), ylim=(-1.35, 1.8), aspect="equal")
    left.set_axis_off()
    right.set_axis_off()
    return figure


def two_encoders_diagram() -> Figure:
    """Draw a photograph's two views on their way through encoders and heads to the loss."""
    figure, (ax,) = panels(height=2.9)
    photograph = box(ax, 0, 0, "photo-\ngraph")
    encoders = []
    embeddings = []
    branches = [(1, "lightness", LIGHT_BLUE), (-1, "colour", LIGHT_ORANGE)]
    for number, (y, name, colour) in enumerate(branches, 1):
        view = box(ax, 1.4, y, f"{name}\n$v_{number}$", photograph)
        encoder = box(ax, 3.3, y, f"encoder {number}", view, colour=colour)
        head = box(ax, 5.2, y, f"head {number}", encoder, colour=colour)
        embedding = box(ax, 7, y, f"embedding\n$z_{number}$", head)
        encoders.append(encoder)
        embeddings.append(embedding)
    box(ax, 3.3, 0, "features: what we keep", *encoders)
    box(ax, 8.4, 0, "loss: which\nis the partner?", *embeddings)
    ax.set(xlim=(-0.6, 9.4), ylim=(-1.4, 1.4))
    ax.set_axis_off()
    return figure


def bank_diagram() -> Figure:
    """Draw an anchor that is scored against entries of the memory bank, and one update."""
    figure, (ax,) = panels(height=3.2)
    colours = {2: LIGHT_BLUE, 0: LIGHT_ORANGE, 5: LIGHT_ORANGE}  # the positive, and two negatives
    entries = []
    for row in range(7):
        colour = colours.get(row, "white")
        entries.append(box(ax, 3.6, 3 - row, f"entry {row + 1}", colour=colour))
    ax.text(3.6, 3.75, "the bank of colours", ha="center", color=GREY)
    box(ax, 0.8, 1, "picture 3's new\nembedding of colour")
    ax.annotate("", (3.1, 1), (1.9, 1), arrowprops={"arrowstyle": "->", "linestyle": "--"})
    ax.text(2.5, 1.2, "blend in", ha="center", color=GREY, size=9)
    anchor = box(ax, 7.6, 2.7, "the anchor: picture 3's new\nembedding of lightness")
    scores = box(ax, 7.6, 0.3, "scores", anchor, entries[0], entries[2], entries[5])
    box(ax, 7.6, -2, "loss", scores)
    ax.text(4.7, 1.05, "positive", color=BLUE, size=9)
    ax.text(4.7, -2.1, "negatives, drawn at random", color=ORANGE, size=9)
    ax.set(xlim=(-0.5, 9.2), ylim=(-3.5, 4.2))
    ax.set_axis_off()
    return figure


def remedies_diagram() -> Figure:
    """Draw what SimSiam and VICReg each put between two embeddings, in the place of a push."""
    figure, (left, right) = panels(1, 2, height=3)
    for ax, title in ((left, "SimSiam"), (right, "VICReg")):
        photograph = box(ax, 0, 0, "photograph")
        first = box(ax, -1, 1, "embedding of\none copy", photograph, colour=LIGHT_BLUE)
        second = box(ax, 1, 1, "embedding of\nanother copy", photograph, colour=LIGHT_BLUE)
        if ax is left:
            predictor = box(ax, -1, 2.1, "predictor", first, colour=LIGHT_ORANGE)
            stop = box(ax, 1, 2.1, "stop the gradient", second, colour=LIGHT_ORANGE)
            box(ax, 0, 3.1, "pull", predictor, stop)
        else:
            box(ax, 0, 3.1, "pull", first, second)
            box(ax, -1.3, 2.3, "vary over\nthe batch", first, colour=LIGHT_ORANGE)
            box(ax, 1.3, 2.3, "vary over\nthe batch", second, colour=LIGHT_ORANGE)
        ax.set(title=title, xlim=(-2.1, 2.1), ylim=(-0.4, 3.5))
        ax.set_axis_off()
    return figure


def queue_diagram() -> Figure:
    """Draw MoCo: an anchor that is scored against its key and against a queue of earlier keys."""
    figure, (ax,) = panels(height=2.9)
    photograph = box(ax, 0, 0, "photo-\ngraph")
    first_crop = box(ax, 1.5, 1, "lightness of\none crop", photograph)
    second_crop = box(ax, 1.5, -1, "colour of\nanother crop", photograph)
    encoder = box(ax, 3.7, 1, "encoder\nof lightness", first_crop, colour=LIGHT_BLUE)
    copy = box(ax, 3.7, -1, "slow copy of the\nencoder of colour", second_crop, colour=LIGHT_ORANGE)
    anchor = box(ax, 5.8, 1, "anchor", encoder)
    key = box(ax, 5.8, -1, "key", copy)
    queue = box(ax, 8, -1, "queue of the latest\nkeys: the negatives", key, colour=LIGHT_ORANGE)
    box(ax, 8, 1, "loss: which\nis the partner?", anchor, key, queue)
    ax.text(6.75, 0.05, "positive", ha="right", color=BLUE, size=9)
    ax.set(xlim=(-0.6, 9.3), ylim=(-1.5, 1.5))
    ax.set_axis_off()
    return figure
