"""What `replicate run --publish` saves must be the chapter's own networks."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import interpolate

from replicate import load_model
from replicate.models import mnist_network, norb_network
from replicate.publishing.model_export import export_models
from replicate.runs.chapters import experiment
from replicate.runs.editions import Edition
from replicate.runs.lifecycle import open_run
from replicate.views import lab_views


@pytest.fixture
def exported(tmp_path, monkeypatch):
    """Export a chapter that trains for three steps. Return its run and its model files."""

    def export(chapter):
        profiles = experiment(chapter).SETTINGS
        short = {name: 3 for name in vars(profiles["quick"]) if name.endswith("steps")}
        monkeypatch.setitem(profiles, "quick", replace(profiles["quick"], seeds=1, **short))
        edition = Edition(tmp_path)
        export_models(chapter, "quick", "cpu", edition)
        return open_run(chapter, "quick", "cpu", resume=True), edition.models(chapter)

    return export


@pytest.mark.parametrize(
    ("chapter", "new_network"),
    [
        ("norb", norb_network),
        pytest.param("mnist", mnist_network, marks=pytest.mark.thorough),
        pytest.param("shifts", mnist_network, marks=pytest.mark.thorough),
    ],
)
def test_an_exported_map_gives_the_chapters_points(exported, chapter, new_network):
    run, files = exported(chapter)
    module = experiment(chapter)
    networks = module.trained_maps(run)
    assert files and files.keys() == networks.keys()
    images = np.random.default_rng(0).random((5, *module.IMAGE_SHAPE), np.float32)
    for name, network in networks.items():
        model = load_model(files[name], new_network())
        expected = network(torch.from_numpy(images)[:, None]).numpy(force=True)
        np.testing.assert_allclose(model.transform(images), expected, rtol=1e-4, atol=1e-6)
        assert model.report_ is None


def test_an_exported_cmc_gives_the_chapters_features(exported):
    run, files = exported("stl10")
    network, losses = experiment("stl10").trained_cmc(run)
    images = np.array(run.data["stl10"]["images"][:5])
    rgb = torch.from_numpy(images).permute(0, 3, 1, 2) / 255
    views = lab_views(interpolate(rgb, run.settings.stored_size, mode="bilinear", antialias=True))
    expected = torch.cat(network.eval().mirrored_features(views), dim=1).numpy(force=True)
    model = load_model(files["cmc"])
    # The model keeps its views in float16.
    np.testing.assert_allclose(model.transform(images), expected, atol=2e-3 * expected.max())
    assert model.loss_curve_ == losses
    assert model.report_ is None


def test_only_the_shipped_part_exports_and_it_gives_the_books_recipe(tmp_path):
    edition = Edition(tmp_path)
    export_models("scale", "quick", "cpu", edition)
    assert edition.models("scale") == {}

    export_models("scale.large", "quick", "cpu", edition)
    run = open_run("scale.large", resume=True)
    outcome = experiment("scale").outcomes(run, ["book"], run.seeds)["book", run.first_seed]
    assert load_model(edition.model("scale", "cmc")).loss_curve_ == outcome.losses.tolist()
