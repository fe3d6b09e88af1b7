"""The ring of springs, the map of digits and the cylinder."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from replicate.datasets.norb import Poses
from replicate.plots.cylinder import AXES, CONDITIONS, SCALES, upright
from replicate.plots.interactive.scenes import Control, Spec, colour_scale, padding, plane, scenes
from replicate.plots.style import BLUE, COLOURS, COORDINATES, GREY, GROUP_COLOURS, RED, data_url

OUTLINE = {"color": GREY, "width": 0.7}
FRAME_SHADE = 0.4  # between paper at 0 and ink at 1
PANELS = ("", "2")  # plotly calls the axes of two panels x and y, and x2 and y2


def settling_rings(paths: Mapping[float, np.ndarray]) -> str:
    """Return scenes of the ring as it settles, for each margin and a choice of steps.

    ``paths`` has, for each margin, the ring's points at every step: (steps + 1, n, 2).
    """
    margins = list(paths)
    last_step = len(paths[margins[0]]) - 1
    steps = [0, *np.unique(np.geomspace(1, last_step, 32).round().astype(int))]
    all_points = np.concatenate([path[steps] for path in paths.values()]).reshape(-1, 2)
    ranges = np.column_stack([all_points.min(axis=0) - 0.3, all_points.max(axis=0) + 0.3])

    def scene(margin_choice: int, step_choice: int) -> Spec:
        margin = margins[margin_choice]
        points = paths[margin][steps[step_choice]]
        loop = np.vstack([points, points[:1]])
        springs = {"mode": "lines", "x": loop[:, 0], "y": loop[:, 1], "line": OUTLINE}
        marker = {
            "color": np.arange(len(points)),
            "colorscale": colour_scale("twilight"),
            "cmax": len(points),
            "cmin": 0,
            "size": 9,
            "line": OUTLINE,
        }
        dots = {"mode": "markers", "x": points[:, 0], "y": points[:, 1], "marker": marker}
        layout = plane(*COORDINATES, ranges.tolist()) | {"showlegend": False, "hovermode": False}
        layout["shapes"] = [_circle(points[0], margin)]
        return {"data": [springs, dots], "layout": layout}

    controls = [
        Control("Margin", [f"{margin:g}" for margin in margins], "slider", start=len(margins) // 2),
        Control("Step", [f"{step:,}" for step in steps], "player"),
    ]
    return scenes(controls, scene)


def _circle(centre: np.ndarray, radius: float) -> Spec:
    x, y = centre.tolist()
    return {
        "type": "circle",
        "line": {"dash": "dot", "color": GREY, "width": 1},
        "x0": x - radius,
        "x1": x + radius,
        "y0": y - radius,
        "y1": y + radius,
    }


def forming_map(maps: Mapping[int, np.ndarray], labels: np.ndarray, pictures: np.ndarray) -> str:
    """Return scenes of the map of digits during training. Pointing at a dot shows its picture.

    ``maps`` has, for each step, the points (n, 2) of the pictures (n, h, w), which run from 0 to 1.
    """
    steps = list(maps)

    def scene(choice: int) -> Spec:
        points = maps[steps[choice]]
        traces = []
        for number, digit in enumerate(np.unique(labels)):
            rows = np.flatnonzero(labels == digit)
            symbol = "circle" if number % 2 == 0 else "triangle-up"
            trace = {
                "mode": "markers",
                "name": f"digit {digit}",
                "hoverinfo": "none",
                "x": points[rows, 0],
                "y": points[rows, 1],
                "customdata": rows,
                "marker": {"color": GROUP_COLOURS[number], "symbol": symbol},
            }
            traces.append(trace)
        return {"data": traces, "layout": plane(*COORDINATES) | {"hovermode": "closest"}}

    control = Control("Step", [f"{step:,}" for step in steps], "player")
    column = pictures.reshape(-1, pictures.shape[2])  # one picture above the next
    strip = {"address": _ink_url(column), "side": pictures.shape[1]}
    return scenes([control], scene, pictures=strip)


def sliding_digits(
    amounts: Sequence[float],
    pictures: np.ndarray,
    paths: Mapping[str, np.ndarray],
    crowds: Mapping[str, np.ndarray],
    label: str = "Shift in pixels",
) -> str:
    """Return scenes of a digit that changes by each amount, and of its point on two maps.

    ``pictures`` is (digits, amounts, h, w). For each map, ``paths`` has their points
    (digits, amounts, 2), and ``crowds`` the points of other images (n, 2). ``label`` says what the
    amounts measure.
    """

    def scene(digit: int, amount: int) -> Spec:
        data = []
        for panel, path in zip(PANELS, paths.values(), strict=True):
            data.append(_dots(path[digit], panel, BLUE, size=4, mode="lines+markers"))
            data.append(_dots(path[digit, [amount]], panel, RED, size=13))
        framed = np.pad(pictures[digit, amount], 1, constant_values=FRAME_SHADE)
        picture = {
            "source": _ink_url(framed),
            "xanchor": "center",
            "x": 0.5,
            "y": 1,
            "sizex": 1,
            "sizey": 0.2,
        }
        return {"data": data, "layout": {"images": [picture]}}

    background = [
        _dots(points, panel, "#cccccc", size=4)
        for panel, points in zip(PANELS, crowds.values(), strict=True)
    ]
    numbers = [str(digit + 1) for digit in range(len(pictures))]
    changes = [f"{amount:+g}" for amount in amounts]
    controls = [
        Control("Example", numbers, "choice", start=0),
        Control(label, changes, "player", start=len(amounts) // 2),
    ]
    return scenes(controls, scene, fixed={"data": background, "layout": _two_panels(list(paths))})


def _two_panels(titles: list[str]) -> Spec:
    """Return the layout of two titled panels side by side, with room for a picture above."""
    layout: Spec = {"showlegend": False, "margin": padding(4), "annotations": []}
    frame = {"showticklabels": False, "showgrid": False, "zeroline": False, "showline": True}
    for panel, title, left in zip(PANELS, titles, (0, 0.52), strict=True):
        x_name = f"x{panel}"
        y_name = f"y{panel}"
        layout[f"xaxis{panel}"] = frame | {"domain": [left, left + 0.48], "anchor": y_name}
        layout[f"yaxis{panel}"] = frame | {
            "domain": [0, 0.74],
            "anchor": x_name,
            "scaleanchor": x_name,
        }
        heading = {
            "xref": "paper",
            "yref": "paper",
            "x": left + 0.24,
            "y": 0.74,
            "xanchor": "center",
            "text": title,
            "showarrow": False,
            "yanchor": "bottom",
        }
        layout["annotations"].append(heading)
    return layout


def _dots(points: np.ndarray, panel: str, colour: str, size: int, mode: str = "markers") -> Spec:
    return {
        "xaxis": f"x{panel}",
        "yaxis": f"y{panel}",
        "hoverinfo": "skip",
        "x": points[:, 0],
        "y": points[:, 1],
        "mode": mode,
        "marker": {"color": colour, "size": size},
    }


def _ink_url(picture: np.ndarray) -> str:
    """Return an address that holds the picture, dark on white, in 16 shades."""
    inverted = (255 * (1 - picture)).astype(np.uint8)
    return data_url(Image.fromarray(inverted).quantize(16), "png", optimize=True)


def turning_cylinder(points: np.ndarray, poses: Poses) -> str:
    """Return scenes of the map in three dimensions, coloured by each property of the poses."""
    names = list(CONDITIONS)
    x, y, z = upright(points, poses.elevation).T
    conditions = zip(poses.azimuth, poses.elevation, poses.lighting, strict=True)
    texts = [
        f"azimuth {azimuth:g}°, elevation {elevation:g}°, lighting {lighting}"
        for azimuth, elevation, lighting in conditions
    ]
    space = {"aspectmode": "data", "camera": {"eye": {"x": 1.2, "y": 1.2, "z": 1.4}}}
    for axis, title in AXES.items():
        space[f"{axis}axis"] = {"title": {"text": title}}
    # With one uirevision, the camera stays where the reader has turned it.
    layout = {"scene": space, "uirevision": 1, "margin": padding(0)}

    def scene(choice: int) -> Spec:
        trace = {
            "type": "scatter3d",
            "mode": "markers",
            "hoverinfo": "text",
            "text": texts,
            "x": x,
            "y": y,
            "z": z,
            "marker": _pose_marker(poses, names[choice]),
        }
        return {"data": [trace], "layout": layout}

    return scenes([Control("Colour by", names, "choice", start=0)], scene)


def _pose_marker(poses: Poses, name: str) -> Spec:
    """Return a marker that is coloured by the named property, with its colour bar."""
    scale = SCALES[name]
    colours = colour_scale(scale.colours) if isinstance(scale.colours, str) else _colour_bands()
    title = {"text": scale.label, "side": "right"}
    return {
        "color": getattr(poses, name),
        "cmin": scale.norm.vmin,
        "cmax": scale.norm.vmax,
        "colorscale": colours,
        "size": 5,
        "line": OUTLINE,
        "colorbar": {"title": title, "thickness": 12, "xpad": 0, "len": 0.7},
    }


def _colour_bands() -> list[tuple[float, str]]:
    """Return a colour scale with a flat band for each of COLOURS."""
    stops = []
    for number, colour in enumerate(COLOURS):
        stops.append((number / len(COLOURS), colour))
        stops.append(((number + 1) / len(COLOURS), colour))
    return stops
