"""The bound against the truth, the information diagram, and what a picture retrieves."""

import base64
import io
import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from PIL import Image
from skimage.measure import approximate_polygon, find_contours

from replicate.datasets.factors import SUBSETS, VIEWS
from replicate.losses.infonce import view_pairs
from replicate.plots.diagrams import PIXELS, SHAPES, middle_of, regions_of
from replicate.plots.interactive.scenes import Control, Spec, scenes
from replicate.plots.style import BLUE, GREY, RED

ByCandidates = Mapping[int, Sequence[float]]
GRAPHS = {"core": "core view", "full": "full graph"}


def rising_ceiling(nats: Sequence[int], bounds: ByCandidates, oracle: ByCandidates) -> str:
    """For each number of candidates, the bound at each true information."""
    counts, ends = list(bounds), [nats[0], nats[-1]]

    def scene(choice: int) -> Spec:
        count = counts[choice]
        lines = {
            "the truth": (ends, ends, {"color": GREY, "dash": "dash"}),
            "ceiling, log(k + 1)": (ends, [math.log(count)] * 2, {"color": RED, "dash": "dot"}),
            "oracle critic": (nats, oracle[count], {"color": BLUE}),
        }
        data: list[Spec] = [
            {"name": name, "mode": "lines", "x": x, "y": np.array(y), "line": line}
            for name, (x, y, line) in lines.items()
        ]
        trained = {
            "name": "trained critic",
            "mode": "markers",
            "marker": {"color": BLUE, "size": 9},
        }
        data.append(trained | {"x": nats, "y": np.array(bounds[count])})
        upward = {"title": {"text": "bound (nats)"}, "range": [-0.3, math.log(max(counts)) + 0.8]}
        across = {"title": {"text": "true information (nats)"}}
        return {"data": data, "layout": {"xaxis": across, "yaxis": upward}}

    return scenes([Control("Negatives, k", [f"{n - 1:,}" for n in counts], "slider", 1)], scene)


def counted_diagrams(measured: Mapping[str, Sequence[float]]) -> str:
    """``measured`` has, for each graph of four views, an R2 for each region of SUBSETS."""
    sizes, graphs, most = list(SHAPES), list(GRAPHS), len(view_pairs(VIEWS, "full"))

    def scene(size: int, choice: int) -> Spec:
        views, graph = sizes[size], graphs[choice]
        pairs, areas, labels = view_pairs(views, graph), [], []
        for seen, region in regions_of(views).items():
            count = sum(i in seen and j in seen for i, j in pairs)
            text = f"Seen by {', '.join(f'V{view + 1}' for view in seen)}"
            text += f"<br>Pairs that reward it: {count} of {len(pairs)}"
            if views == VIEWS:
                text += f"<br>Measured R²: {measured[graph][SUBSETS.index(seen)]:.2f}"
            areas.append(_area(region, count / most, text))
            labels.append(_label(str(count), middle_of(region), count > 0.6 * most))
        labels += [_label(f"V<sub>{n}</sub>", s[-1]) for n, s in enumerate(SHAPES[views], 1)]
        hidden = {"visible": False, "fixedrange": True}
        layout: Spec = {"xaxis": hidden | {"range": [0, 1]}, "margin": dict.fromkeys("lrtb", 0)}
        layout["yaxis"] = hidden | {"range": [0.05, 0.9], "scaleanchor": "x"}
        return {"data": areas, "layout": layout | {"annotations": labels, "showlegend": False}}

    views = Control("Views", list(map(str, sizes)), "choice")
    return scenes([views, Control("Graph", list(GRAPHS.values()), "choice")], scene)


def _area(region: np.ndarray, share: float, text: str) -> Spec:
    y, x = approximate_polygon(max(find_contours(region), key=len), 0.8).T / (PIXELS - 1)
    colour = to_hex(colormaps["Blues"](share / 1.1))
    look = {"mode": "lines", "fill": "toself", "fillcolor": colour}
    hover = {"hoveron": "fills", "hoverinfo": "text", "text": text}
    return look | hover | {"x": x, "y": y, "line": {"color": GREY, "width": 1}}


def _label(text: str, place: Sequence[float], on_dark: bool = False) -> Spec:
    font = {"color": "white" if on_dark else "black", "size": 14}
    return {"text": text, "x": place[0], "y": place[1], "showarrow": False, "font": font}


def retrievals(
    queries: np.ndarray, found: Mapping[str, np.ndarray], notes: Mapping[str, Sequence[str]]
) -> str:
    """Queries (n, h, h, 3) and, for each moment, their six matches (n, 6, h, h, 3) and a note."""
    moments = list(found)

    def scene(query: int, choice: int) -> Spec:
        matches = found[moments[choice]][query]
        tiles = list(np.pad(matches, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=255))
        pictures = {0: queries[query], 2.1: np.vstack([np.hstack(tiles[:3]), np.hstack(tiles[3:])])}
        place = {"xref": "x", "yref": "y", "y": 2, "sizex": 3, "sizey": 2}
        images = [place | {"source": _jpeg(picture), "x": x} for x, picture in pictures.items()]
        texts = ["the query", "the best matches", notes[moments[choice]][query]]
        labels = {"mode": "text", "x": [1, 3.6, 2.55], "y": [2.15, 2.15, -0.2], "text": texts}
        hidden = {"visible": False, "fixedrange": True}
        layout: Spec = {"xaxis": hidden | {"range": [0, 5.1]}, "margin": dict.fromkeys("lrtb", 0)}
        layout["yaxis"] = hidden | {"range": [-0.4, 2.35], "scaleanchor": "x"}
        return {"data": [labels], "layout": layout | {"images": images, "hovermode": False}}

    picture = Control("Picture", [str(n + 1) for n in range(len(queries))], "slider", 0)
    return scenes([picture, Control("Encoders", moments, "choice")], scene)


def _jpeg(picture: np.ndarray) -> str:
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
