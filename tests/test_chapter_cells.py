"""The cells that a reader builds in: they equal the library."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from chapter_cells import SHORTER, as_written, cells_of, run_cells

from replicate import graphs, load_model, losses, notebook
from replicate.datasets import mnist_stand_in
from replicate.datasets.factors import pair_counts
from replicate.datasets.mnist import with_shifts
from replicate.experiments import collapse, scale, springs, which_views
from replicate.gaussians import GaussianViews
from replicate.information import batch_bound
from replicate.losses.patches import PatchEmbeddings, patch_loss
from replicate.losses.simclr import nt_xent
from replicate.methods import drlim
from replicate.methods.classical import placed
from replicate.methods.patches import PatchHead
from replicate.metrics import knn_accuracy, sphere, within_group_share
from replicate.models import mnist_network, norb_network
from replicate.models.encoders import layer_maps, layer_widths
from replicate.samplers import edge_sampler, pair_sampler
from replicate.setups.photographs import arm_for
from replicate.training.loop import Trial, train
from replicate.views import padded

pytestmark = pytest.mark.slow


def test_chapter_1s_loss_and_forces_equal_the_librarys():
    cell = as_written("springs").names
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
    cell = as_written("mnist").names
    images = cell["images"]
    network = cell["network"]
    recipe = cell["settings"].recipe()
    graph = graphs.nearest_neighbour_graph(images)
    np.testing.assert_array_equal(cell["similar"], graph.toarray())
    assert_same_network(cell["new_network"], mnist_network, images)
    pairs = edge_sampler(graph, 40)(torch.Generator().manual_seed(0))
    theirs = drlim.unbiased_energy(cell["degree"], network(images[pairs.samples]), pairs, recipe)
    torch.testing.assert_close(cell["paper_loss"](network, pairs.samples), theirs)
    assert cell["similar"][tuple(cell["draw_edges"](40).chunk(2))].all()


def test_chapter_2s_simple_loss_equals_the_librarys_balanced_one():
    cell = as_written("mnist").names
    network = cell["simple_network"]
    pairs = edge_sampler(cell["similar"].numpy(), 40)(torch.Generator().manual_seed(0))
    points = network(cell["images"][pairs.samples])
    is_drawn_edge = pairs.second - pairs.first == 40
    used = is_drawn_edge | pairs.dissimilar  # the library also pulls on edges that meet by chance
    z1 = points[pairs.first[used]]
    z2 = points[pairs.second[used]]
    theirs = losses.contrastive_loss(z1, z2, pairs.dissimilar[used], 1.0, "balanced")
    torch.testing.assert_close(cell["simple_loss"](network, pairs.samples), theirs)


def test_chapter_2s_loss_on_random_pairs_equals_the_librarys():
    cell = as_written("mnist").names
    network = cell["network"]
    recipe = replace(cell["settings"].recipe(), sampler="pairs", reduction="mean")
    draw = pair_sampler(cell["similar"].numpy(), 40, edge_share=0.5)
    pairs = draw(torch.Generator().manual_seed(0))
    theirs = drlim.spring_energy(network(cell["images"][pairs.samples]), pairs, recipe)
    ours = cell["random_pairs_loss"](network, pairs.samples)
    torch.testing.assert_close(ours, theirs, atol=0, rtol=1e-5)


def test_chapter_3s_copies_and_graph_equal_the_librarys():
    cell = as_written("shifts").names
    np.testing.assert_array_equal(cell["train"].images, with_shifts(cell["originals"]).images)
    assert (cell["prior_graph"] != graphs.with_copies(cell["neighbours"], 5)).nnz == 0


def test_chapter_3s_recipe_score_and_lle_equal_the_librarys():
    cell = as_written("shifts").names
    assert cell["recipe"] == replace(cell["settings"], steps=cell["steps"]).recipe()
    points = cell["points"]["prior graph"]
    share = within_group_share(points, with_shifts(cell["unseen"]).original)
    assert cell["shift_variance"](points) == pytest.approx(share, rel=1e-4)
    images = cell["train"].images
    regularisation = cell["settings"].lle_regularisation
    theirs = placed(cell["lle_train_points"], images, cell["test"].images, regularisation)
    np.testing.assert_allclose(cell["lle_points"], theirs, atol=1e-5)


def test_chapter_4s_graph_network_and_recipe_equal_the_librarys():
    cell = as_written("norb").names
    train = cell["train"]
    expected = graphs.pose_graph(train.azimuth, train.elevation)
    np.testing.assert_array_equal(cell["similar"], expected.toarray())
    assert_same_network(cell["new_network"], norb_network, train.images)
    assert cell["recipe"] == cell["settings"].recipe()


def embeddings(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def test_chapter_5s_loss_oracle_and_bound_equal_the_librarys():
    cell = as_written("infonce").names
    (z1, z2) = embeddings(2, 64, 20)
    ours = cell["info_nce"](cell["cosine_scores"](z1, z2, 0.3))
    torch.testing.assert_close(ours, losses.info_nce(z1, z2, 0.3))
    oracle = GaussianViews(6).log_ratio(z1, z2)
    torch.testing.assert_close(cell["oracle"](z1, z2), oracle, atol=1e-3, rtol=0)
    bound = cell["bound"](cell["oracle"], 64, lambda _: (z1, z2))
    assert bound == pytest.approx(batch_bound(oracle), abs=1e-3)
    v1, v2 = cell["draw_pairs"](5000)
    assert (v1 * v2).mean().item() == pytest.approx(GaussianViews(6).correlation, abs=0.02)


def test_chapter_6s_views_model_and_features_equal_the_librarys():
    cell = as_written("stl10").names
    arm = arm_for(cell["settings"])
    images = cell["images"][:32]
    views = cell["two_views"](images / 255)
    models = []
    torch.testing.assert_close(views, arm.views.convert(images))
    for build in (cell["TwoEncoders"], arm.cmc):
        torch.manual_seed(0)
        models.append(build())
    ours, theirs = models
    torch.testing.assert_close(cell["cmc_loss"](ours, views), theirs.loss(views, None, None))
    features = cell["features"](ours.eval(), images)
    np.testing.assert_allclose(features, arm.features(theirs, images.numpy()), atol=1e-5)


@pytest.mark.parametrize("z_momentum", [None, 1.0])
def test_chapter_7s_bank_and_losses_equal_the_librarys(z_momentum):
    cell = as_written("negatives").names
    rows = torch.arange(8)
    choices = {"temperature": cell["temperature"], "z_momentum": z_momentum}
    model = arm_for(cell["settings"], cell["negatives"], **choices).cmc(50)
    banks = torch.nn.ModuleList(cell["Bank"](50, 128) for _ in range(2))
    banks.load_state_dict(model.banks.state_dict())
    own = [cell["NCE"](50) if z_momentum else cell["softmax_loss"] for _ in range(2)]
    for z in embeddings(3, 2, 8, 128):
        ours = cell["bank_loss"](banks, z, rows, torch.Generator().manual_seed(0), own)
        torch.testing.assert_close(ours, model.bank_loss(z, rows, torch.Generator().manual_seed(0)))


@pytest.mark.parametrize(("title", "graph"), [("core view", "core"), ("full graph", "full")])
def test_chapter_8s_losses_and_counts_equal_the_librarys(title, graph):
    cell = as_written("many_views").names
    z = [PatchEmbeddings(view[:, 0], view[:, 1:]) for view in embeddings(4, 8, 5, 6)]
    ours = cell["graph_loss"](z, cell["graphs"][title], 0.2, cell["patch_loss"])
    pair_loss = partial(patch_loss, "global_local")
    torch.testing.assert_close(ours, losses.multiview_loss(z, graph, 0.2, pair_loss=pair_loss))
    assert cell["counts"][title] == pair_counts(graph)


@pytest.mark.thorough
def test_chapter_9s_experiment_equals_the_librarys():
    cell = as_written("which_views").names
    arm = which_views.colour_arm(cell["settings"], "R/GB")
    library = which_views.try_colours(cell["split"], arm, "standardised", cell["run"].trial(0))
    assert cell["outcomes"]["R/GB"]["bound"] == pytest.approx(library.bound, abs=1e-3)
    assert cell["outcomes"]["L/ab"]["bound"] != pytest.approx(library.bound, abs=1e-3)


def test_chapter_8s_branch_equals_the_librarys():
    branch = as_written("many_views").names["Branch"](2)
    head = PatchHead(layer_widths(branch.encoder), slice(None))
    head.whole = branch.global_head
    head.local = branch.local_heads
    view = embeddings(3, 2, 16, 16)
    torch.testing.assert_close(branch(view), tuple(head(layer_maps(branch.encoder, view))))


def test_chapter_11s_loss_and_views_equal_the_librarys():
    cell = as_written("simclr").names
    z = embeddings(2, 9, 5)
    torch.testing.assert_close(cell["nt_xent"](*z, 0.2), nt_xent(*z, 0.2))
    one = cell["some"][:1].expand(4000, -1, -1, -1)
    generator = torch.Generator().manual_seed(0)
    ours = cell["changed"](one, generator)
    theirs = cell["arm"].views.changed(one / 255, generator)
    for summary in (torch.mean, torch.std):  # they draw in another order
        colours = (summary(crops.mean(dim=(2, 3)), dim=0) for crops in (ours, theirs))
        torch.testing.assert_close(*colours, atol=0.01, rtol=0)


@pytest.mark.parametrize(("name", "own"), [("authors", "bank"), ("moco", "moco")])
def test_chapter_12s_trainings_equal_the_librarys(name, own, monkeypatch):
    cell = as_written("scale").names
    monkeypatch.setattr(scale.arms, "NEGATIVES", cell["negatives"])
    settings = replace(cell["settings"], steps=4)
    arm = scale.arms.authors_arm(settings, cell["negatives"])
    arm = replace(arm, recipe=replace(arm.recipe, shared_negatives=True))
    if name == "moco":
        arm = scale.arms.moco_arm(settings)
    theirs = arm.fit(cell["pictures"], Trial()).losses
    _, ours = train(cell[f"new_{own}_model"], cell[f"{own}_loss"], arm.recipe.schedule)
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)


@pytest.mark.parametrize("name", ["attraction", "simsiam", "vicreg"])
def test_chapter_13s_losses_and_their_gradients_equal_the_librarys(name):
    cell = as_written("collapse").names
    model = collapse.new_model(cell["arm"], collapse.methods(cell["settings"])[name])
    copies = embeddings(16, 3, 16, 16)
    ours = cell[f"{name}_loss"](model, *model([copies])[0].chunk(2))
    theirs = model.loss([copies], None, None)
    torch.testing.assert_close(ours, theirs)
    last_layer = model.heads[0][-1].weight
    torch.testing.assert_close(*(torch.autograd.grad(loss, last_layer) for loss in (ours, theirs)))


def test_chapter_13s_scores_equal_the_librarys():
    cell = as_written("collapse").names
    first, second = torch.nn.functional.normalize(embeddings(2, 30, 8), dim=2)
    assert cell["alignment"](first, second) == pytest.approx(sphere.alignment(first, second))
    assert cell["uniformity"](first) == pytest.approx(sphere.uniformity(first))
    torch.testing.assert_close(cell["spectrum"](first), sphere.spectrum(first))


@pytest.mark.parametrize("chapter", SHORTER)
def test_the_code_in_the_text_runs_and_no_number_is_left_to_glue(chapter):
    text = "\n".join(cell.source for cell in cells_of(chapter))
    blocks = re.findall(r"```python\n(.*?)```", text, re.S)
    assert blocks and "{glue" not in text
    for block in blocks:
        exec(block, as_written(chapter).names.copy())


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("chapter", "changes"),
    [
        ("mnist", {"steps": 1}),
        ("shifts", {"steps": 1, "train_each": 16, "test_each": 16, "neighbours": 31}),
        ("infonce", {"steps": 1}),
    ],
)
def test_the_cells_run_at_the_limits_of_the_settings(chapter, changes):
    figures = run_cells(chapter, changes=changes).figures
    assert figures.keys() == as_written(chapter).figures.keys()


def test_a_shipped_map_sorts_digits_that_it_is_given():
    model = load_model(notebook.model_file("mnist", "softer"), mnist_network())
    data = mnist_stand_in()
    rows = np.isin(data["labels"], (4, 9))
    points = model.transform(padded(data["images"][rows])[:, 0])
    labels = data["labels"][rows]
    assert knn_accuracy(points[::2], labels[::2], points[1::2], labels[1::2]) > 0.9
    with pytest.raises(ValueError, match="no model mnist-best: it has mnist-large_margin"):
        notebook.model_file("mnist", "best")
