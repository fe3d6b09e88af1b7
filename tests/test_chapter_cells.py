"""The cells in which a reader builds DrLIM: edits reach the figures, and they equal the library."""

import ast
import re
from functools import cache
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

from replicate import graphs, losses, notebook
from replicate.datasets import mnist_stand_in
from replicate.datasets.digits import with_shifts
from replicate.experiments import springs
from replicate.methods import drlim
from replicate.metrics import knn_accuracy, rms_radius
from replicate.models import mnist_network, norb_network
from replicate.plots.style import as_png
from replicate.runs.sources import Edition
from replicate.samplers import edge_sampler
from replicate.views import padded

pytestmark = pytest.mark.slow

BOOK = Edition(Path(__file__).parents[1])
SHORTER = {
    "springs": {"ring_steps": 200, "steps": 15},
    "mnist": {"train_each": 150, "steps": 30},
    "shifts": {"train_each": 120, "steps": 60},
    "norb": {"steps": 30, "starts": 1},
}
PUSH = "return (margin - distance).clamp(min=0) ** 2 / 2"
SHIFT = "ndimage.shift(images, (0, 0, 0, amount), order=1)"
ROTATE = "ndimage.rotate(images, amount, axes=(2, 3), reshape=False, order=1)"
LAYER = "nn.Linear(30, 2),"
# Each edit, and words from the caption of a figure that it must change.
EDITS = {
    "another shape": ("springs", {PUSH: "return margin * (-distance).exp()"}, "A ring"),
    "no push": ("springs", {PUSH: "return 0 * distance"}, "both maps"),
    "other digits": ("mnist", {"digits = (4, 9)": "digits = (3, 5, 8)"}, "your map"),
    "another layer": ("mnist", {LAYER: f"nn.Linear(30, 30), nn.Tanh(), {LAYER}"}, "your map"),
    "the margin": ("mnist", {"= settings.margin": "= 10 * settings.margin"}, "your map"),
    "rotations": ("shifts", {SHIFT: ROTATE, "-6, -3, 0, 3, 6": "-40, -20, 0, 20, 40"}, "Figure 7"),
    "no copies": ("shifts", {"np.ones((len(amounts), len(amounts)))": "np.eye(5)"}, "Figure 7"),
    "no elevation": ("norb", {"tilt <= 5": "tilt == 0"}, "Figure 8"),
    "two dimensions": ("norb", {"nn.Linear(20, 3)": "nn.Linear(20, 2)"}, "Figure 8"),
}


def cells_of(chapter):
    return nbformat.read(BOOK.notebook(chapter), 4).cells


def run_cells(chapter, edits=None):
    """Execute a chapter up to its evidence. Returns its names, and its pictures by caption."""
    names, figures, unused = {}, {}, dict(edits or {})
    for cell in cells_of(chapter):
        if "## The evidence" in cell.source:
            break
        if cell.cell_type != "code":
            continue
        source, shown = cell.source, []
        if "tags" not in cell.metadata:  # a cell that the reader sees
            for old in [old for old in unused if old in source]:
                source = source.replace(old, unused.pop(old))
        *body, last = ast.parse(source).body
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(notebook, "display", lambda value, shown=shown, **_: shown.append(value))
            exec(compile(ast.Module(body, []), chapter, "exec"), names)
            shown.append((eval if isinstance(last, ast.Expr) else exec)(ast.unparse(last), names))
        if "parameters" in cell.metadata.get("tags", []):
            names |= {"device": "cpu", "changes": SHORTER[chapter]}
        for figure in (value for value in shown if isinstance(value, Figure)):
            figures[cell.metadata.mystnb.figure.caption] = as_png(figure)
    assert not unused
    return names, figures


as_written = cache(run_cells)


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_reaches_the_figures(name):
    chapter, edits, words = EDITS[name]
    (_, before), (names, after) = as_written(chapter), run_cells(chapter, edits)
    (caption,) = [caption for caption in before if words in caption]
    assert after[caption] != before[caption]
    if name == "no push":
        assert rms_radius(names["maps"]["both springs"]) < 0.1 * rms_radius(
            as_written(chapter)[0]["maps"]["both springs"]
        )


def test_without_an_edit_the_figures_repeat():
    assert as_written("mnist")[1] == run_cells("mnist")[1]


def test_chapter_1s_loss_and_forces_equal_the_librarys():
    cell = as_written("springs")[0]
    z1, z2 = torch.randn(2, 50, 2, generator=torch.Generator().manual_seed(0))
    labels = torch.arange(50) % 2 == 0
    expected = losses.contrastive_loss(z1, z2, labels, 1.5, "none")
    torch.testing.assert_close(cell["contrastive_loss"](z1, z2, labels, 1.5), expected)
    ring = springs.ring(50)
    torch.testing.assert_close(cell["forces"](z1, ring, 1.5), springs.spring_forces(z1, ring, 1.5))


def assert_same_network(ours, theirs, inputs):
    outputs = []
    for build in (ours, theirs):
        torch.manual_seed(0)
        outputs.append(build()(torch.as_tensor(inputs)))
    torch.testing.assert_close(*outputs)


def test_chapter_2s_graph_network_and_loss_equal_the_librarys():
    cell = as_written("mnist")[0]
    images, network, recipe = cell["images"], cell["network"], cell["settings"].recipe()
    graph = graphs.nearest_neighbour_graph(images)
    np.testing.assert_array_equal(cell["similar"], graph.toarray())
    assert_same_network(cell["new_network"], mnist_network, images)
    pairs = edge_sampler(graph, 40)(torch.Generator().manual_seed(0))
    theirs = drlim.unbiased_energy(cell["degree"], network(images[pairs.samples]), pairs, recipe)
    torch.testing.assert_close(cell["batch_loss"](network, pairs.samples), theirs)
    assert cell["similar"][tuple(cell["draw_batch"](40).chunk(2))].all()


def test_chapter_3s_copies_and_graph_equal_the_librarys():
    cell = as_written("shifts")[0]
    np.testing.assert_array_equal(cell["train"].images, with_shifts(cell["originals"]).images)
    assert (cell["prior_graph"] != graphs.with_copies(cell["neighbours"], 5)).nnz == 0


def test_chapter_4s_graph_and_network_equal_the_librarys():
    cell = as_written("norb")[0]
    train = cell["train"]
    expected = graphs.pose_graph(train.azimuth, train.elevation)
    np.testing.assert_array_equal(cell["similar"], expected.toarray())
    assert_same_network(cell["new_network"], norb_network, train.images)


@pytest.mark.parametrize("chapter", SHORTER)
def test_the_code_in_the_text_runs_and_no_number_is_left_to_glue(chapter):
    text = "\n".join(cell.source for cell in cells_of(chapter))
    blocks = re.findall(r"```python\n(.*?)```", text, re.S)
    assert blocks and "{glue" not in text
    for block in blocks:
        exec(block, as_written(chapter)[0].copy())


def test_a_shipped_map_sorts_digits_that_it_is_given():
    from replicate import load_model

    model, data = (
        load_model(notebook.model_file("mnist", "softer"), mnist_network()),
        mnist_stand_in(),
    )
    rows = np.isin(data["labels"], (4, 9))
    points, labels = model.transform(padded(data["images"][rows])[:, 0]), data["labels"][rows]
    assert knn_accuracy(points[::2], labels[::2], points[1::2], labels[1::2]) > 0.9
    with pytest.raises(ValueError, match="no map mnist-best: it has mnist-large_margin"):
        notebook.model_file("mnist", "best")
