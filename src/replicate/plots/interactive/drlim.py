"""The ring of springs, the map of digits and the cylinder."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from replicate.datasets.norb import Poses
from replicate.plots.cylinder import AXES, SCALES, upright
from replicate.plots.interactive.scenes import Control, Spec, colour_scale, plane, scenes
from replicate.plots.style import BLUE, COLOURS, COORDINATES, GREY, GROUP_COLOURS, RED

OUTLINE = {"color": GREY, "width": 0.7}


def settling_rings(paths: Mapping[float, np.ndarray]) -> str:
    """For each margin, the ring's points at every step, (steps + 1, n, 2)."""
    margins, last = list(paths), len(next(iter(paths.values()))) - 1
    steps = [0, *np.unique(np.geomspace(1, last, 32).round().astype(int))]
    everywhere = np.concatenate([path[steps] for path in paths.values()]).reshape(-1, 2)
    span = np.c_[everywhere.min(axis=0) - 0.3, everywhere.max(axis=0) + 0.3].tolist()

    def scene(margin: int, moment: int) -> Spec:
        points = paths[margins[margin]][steps[moment]]
        (x, y), radius = points[0].tolist(), margins[margin]
        loop, order = np.vstack([points, points[:1]]), np.arange(len(points))
        colours = {"color": order, "colorscale": colour_scale("twilight"), "cmax": len(points)}
        ties = {"mode": "lines", "x": loop[:, 0], "y": loop[:, 1], "line": OUTLINE}
        dots = {"mode": "markers", "x": points[:, 0], "y": points[:, 1]}
        dots["marker"] = colours | {"cmin": 0, "size": 9, "line": OUTLINE}
        reach = {"type": "circle", "line": {"dash": "dot", "color": GREY, "width": 1}}
        reach |= {"x0": x - radius, "x1": x + radius, "y0": y - radius, "y1": y + radius}
        layout = plane(*COORDINATES, span) | {"showlegend": False, "hovermode": False}
        return {"data": [ties, dots], "layout": layout | {"shapes": [reach]}}

    margin = Control("Margin", [f"{m:g}" for m in margins], "slider", len(margins) // 2)
    return scenes([margin, Control("Step", [f"{step:,}" for step in steps], "player")], scene)


def forming_map(maps: Mapping[int, np.ndarray], labels: np.ndarray, pictures: np.ndarray) -> str:
    """For each step, the points (n, 2) of these pictures (n, h, w), which run from 0 to 1."""
    steps = list(maps)

    def scene(moment: int) -> Spec:
        traces = []
        for place, digit in enumerate(np.unique(labels)):
            look = {"color": GROUP_COLOURS[place], "symbol": ("circle", "triangle-up")[place % 2]}
            rows = np.flatnonzero(labels == digit)
            x, y = maps[steps[moment]][rows].T
            trace = {"mode": "markers", "name": f"digit {digit}", "hoverinfo": "none"}
            traces.append(trace | {"x": x, "y": y, "customdata": rows, "marker": look})
        return {"data": traces, "layout": plane(*COORDINATES) | {"hovermode": "closest"}}

    control = Control("Step", [f"{step:,}" for step in steps], "player")
    return scenes([control], scene, pictures=_strip(pictures))


def sliding_digits(
    amounts: Sequence[float],
    pictures: np.ndarray,
    paths: Mapping[str, np.ndarray],
    crowds: Mapping[str, np.ndarray],
) -> str:
    """A few digits' pictures (digits, amounts, h, w), and under each of two maps their points
    (digits, amounts, 2) and those of other images (n, 2).
    """
    on = [{"xaxis": f"x{n}", "yaxis": f"y{n}", "hoverinfo": "skip"} for n in ("", "2")]
    layout: Spec = {"showlegend": False, "margin": dict.fromkeys("lrtb", 4), "annotations": []}
    for n, title, left in zip(("", "2"), paths, (0, 0.52), strict=True):
        frame = {"showticklabels": False, "showgrid": False, "zeroline": False, "showline": True}
        layout[f"xaxis{n}"] = frame | {"domain": [left, left + 0.48], "anchor": f"y{n}"}
        layout[f"yaxis{n}"] = frame | {
            "domain": [0, 0.74],
            "anchor": f"x{n}",
            "scaleanchor": f"x{n}",
        }
        place = {"xref": "paper", "yref": "paper", "x": left + 0.24, "y": 0.74, "xanchor": "center"}
        layout["annotations"].append(
            place | {"text": title, "showarrow": False, "yanchor": "bottom"}
        )

    def dots(points: np.ndarray, side: int, colour: str, size: int, mode: str = "markers") -> Spec:
        marker = {"color": colour, "size": size}
        return on[side] | {"x": points[:, 0], "y": points[:, 1], "mode": mode, "marker": marker}

    def scene(digit: int, moment: int) -> Spec:
        data = []
        for side, path in enumerate(paths.values()):
            data.append(dots(path[digit], side, BLUE, 4, "lines+markers"))
            data.append(dots(path[digit, [moment]], side, RED, 13))
        picture = {"source": _strip(pictures[digit, [moment]])["address"], "xanchor": "center"}
        return {
            "data": data,
            "layout": {"images": [picture | {"x": 0.5, "y": 1, "sizex": 1, "sizey": 0.2}]},
        }

    behind = [dots(points, side, "#cccccc", 4) for side, points in enumerate(crowds.values())]
    digit = Control("Digit", [str(n + 1) for n in range(len(pictures))], "choice", 0)
    amount = Control("Change", [f"{a:+g}" for a in amounts], "player", len(amounts) // 2)
    return scenes([digit, amount], scene, fixed={"data": behind, "layout": layout})


def _strip(pictures: np.ndarray) -> Spec:
    """All the pictures in one column, dark on white, in 16 shades."""
    column, file = np.uint8(255 * (1 - pictures.reshape(-1, pictures.shape[2]))), io.BytesIO()
    Image.fromarray(column).quantize(16).save(file, "PNG", optimize=True)
    address = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"address": address, "side": pictures.shape[1]}


def turning_cylinder(points: np.ndarray, poses: Poses) -> str:
    names, (x, y, z) = list(SCALES), upright(points, poses.elevation).T
    bands = [((n + edge) / 6, colour) for n, colour in enumerate(COLOURS) for edge in (0, 1)]
    conditions = zip(poses.azimuth, poses.elevation, poses.lighting, strict=True)
    texts = [f"azimuth {a:g}°, elevation {e:g}°, lighting {n}" for a, e, n in conditions]

    def scene(choice: int) -> Spec:
        colours, norm, label = SCALES[names[choice]]
        bar = {"title": {"text": label, "side": "right"}, "thickness": 12, "xpad": 0}
        marker = {"color": getattr(poses, names[choice]), "cmin": norm.vmin, "cmax": norm.vmax}
        marker["colorscale"] = colour_scale(colours) if isinstance(colours, str) else bands
        marker |= {"size": 5, "line": OUTLINE, "colorbar": bar | {"len": 0.7}}
        trace = {"type": "scatter3d", "mode": "markers", "hoverinfo": "text", "text": texts}
        space = {"aspectmode": "data", "camera": {"eye": {"x": 1.2, "y": 1.2, "z": 1.4}}}
        space |= {f"{axis}axis": {"title": {"text": name}} for axis, name in AXES.items()}
        layout = {"scene": space, "uirevision": 1, "margin": dict.fromkeys("lrtb", 0)}
        return {"data": [trace | {"x": x, "y": y, "z": z, "marker": marker}], "layout": layout}

    return scenes([Control("Colour by", names, "choice", 0)], scene)
