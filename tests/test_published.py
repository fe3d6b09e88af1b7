"""The published edition, as committed."""

import pkgutil
import re
from collections import Counter
from importlib import import_module

import nbformat
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import replicate
from replicate.claims import CLAIMS
from replicate.claims.reports import as_markdown, by_kind, seed_count
from replicate.claims.verdicts import judge_all, judge_chapter
from replicate.cli import main
from replicate.datasets import load_stl10, load_tiny_imagenet, stl10_stand_in, tiny_imagenet
from replicate.datasets.mnist import draw_digits, load_mnist
from replicate.datasets.photographs import split_images
from replicate.estimators.model_file import load_model
from replicate.metrics import unevenness
from replicate.models.maps import mnist_network
from replicate.probes import linear_probe
from replicate.publishing.refresh import refreshed
from replicate.publishing.runner import export_cover
from replicate.records import read_record, read_records
from replicate.runs.chapters import chapters
from replicate.runs.editions import Edition
from replicate.runs.parts import FIRST_FRESH_SEED, all_parts
from replicate.runs.staleness import prepare_checks, staleness


@pytest.fixture
def edition(root):
    return Edition(root)


@pytest.fixture(scope="module")
def unhashed(root):
    """The records, with their signatures computed and not taken on trust."""
    records = read_records(Edition(root).results)
    for record in records.values():
        record.code = ""
    prepare_checks(records.values())
    return records


def test_no_result_is_stale(edition):
    records = read_records(edition.results)
    assert records.keys() == set(all_parts())
    prepare_checks(records.values())
    for chapter, record in records.items():
        assert staleness(record) is None, f"replicate run {chapter} --profile cpu --publish"
        assert all(source.origin != "stand-in" for source in record.data.values())


@pytest.mark.thorough
@pytest.mark.parametrize("chapter", all_parts())
def test_this_machine_gives_the_published_signature(unhashed, chapter):
    assert staleness(unhashed[chapter]) is None


def all_findings(edition):
    return judge_all(read_records(edition.results))


def test_every_claim_that_has_a_test_is_judged(edition):
    verdicts = {f.verdict for f in all_findings(edition) if f.claim.test}
    assert verdicts and verdicts <= {"replicated", "not replicated", "inconclusive"}


@pytest.mark.parametrize("chapter", chapters())
def test_a_notebook_is_small_clean_and_shows_its_record(edition, chapter):
    path = edition.notebook(chapter)
    assert path.stat().st_size <= 1_500_000
    notebook = nbformat.read(path, 4)
    outputs = [(cell, output) for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.get("data", {}).get("text/markdown") for _, output in outputs]
    if findings := judge_chapter(read_record(edition.record(chapter)), edition):
        assert as_markdown(findings) in shown
    for cell, output in outputs:
        assert output.get("name") != "stderr"
        if output.get("data", {}).pop("image/png", None):
            assert cell.metadata.mystnb.figure.caption and cell.metadata.mystnb.image.alt
    assert not re.search(r"/(home|Users|tmp|root|work)/|injected-parameters|\{glue", str(notebook))


@pytest.mark.parametrize("chapter", chapters())
def test_a_chapter_ends_with_exercises_and_folded_solutions(edition, chapter):
    last = nbformat.read(edition.notebook(chapter), 4).cells[-1].source
    assert last.startswith("## Exercises")
    assert len(re.findall(r"^\*\*\d\.", last, re.M)) == last.count("<details>") in (2, 3)


def test_the_readme_repeats_the_published_verdicts(edition):
    readme = (edition.root / "README.md").read_text()
    findings = all_findings(edition)
    for verdict in ("not replicated", "inconclusive"):
        named = ", ".join(f"`{f.claim.id}`" for f in findings if f.verdict == verdict)
        assert f"- {verdict.capitalize()}: {named}.\n" in readme
    for title, group in by_kind(findings).items():
        counts = Counter(finding.verdict for finding in group)
        cells = (
            str(counts[v]) for v in ("replicated", "not replicated", "inconclusive", "not run")
        )
        assert f"| {title} | {' | '.join(cells)} |" in readme


def test_every_claim_that_trains_shows_all_its_controls(edition):
    for finding in all_findings(edition):
        assert finding.controls.keys() == finding.claim.controls.keys()
        if finding.claim.test and finding.claim.kind != "check":
            assert any(label.startswith("untrained") for label in finding.controls)


def test_a_confirmatory_claim_is_judged_on_just_the_fresh_seeds_that_it_fixed(edition):
    findings = [f for f in all_findings(edition) if f.claim.confirmatory]
    assert findings
    for finding in findings:
        fresh = range(FIRST_FRESH_SEED, FIRST_FRESH_SEED + finding.claim.seeds)
        assert finding.seeds == list(fresh)


def test_each_claim_names_a_heading_of_its_chapter(edition):
    for claim in (claim for claim in CLAIMS if claim.test):
        cells = nbformat.read(edition.notebook(claim.chapter), 4).cells
        (cell,) = [cell for cell in cells if claim.id in cell.metadata.get("tags", [])]
        assert re.search(r"(?m)^##+ ", cell.source), claim.id


@pytest.mark.parametrize("chapter", chapters())
def test_a_listing_shows_todays_source(edition, chapter):
    today = refreshed(edition, read_record(edition.record(chapter)))
    assert today == nbformat.read(edition.notebook(chapter), 4), "replicate refresh"


def test_a_runs_seeds_are_counted_in_words(edition):
    assert seed_count(read_record(edition.record("scale.curves"))) == "one seed"
    assert seed_count(read_record(edition.record("scale.sources"))) == "8 seeds"


def test_the_shipped_models_are_small(edition):
    sizes = [path.stat().st_size for path in (edition.root / "book/models").iterdir()]
    assert 0 < sum(sizes) < 10_000_000


@pytest.mark.parametrize("name", ["paper", "softer"])
def test_a_shipped_map_gives_its_records_first_seed(edition, real_file, name):
    real_file("mnist")
    test = draw_digits(load_mnist(), 3000, 1000, "test", 0)[1]
    points = load_model(edition.model("mnist", name), mnist_network()).transform(test.images[:, 0])
    recorded = read_record(edition.record("mnist")).values(f"{name}_unevenness")[0]
    assert unevenness(points) == pytest.approx(recorded, abs=1e-3)


def test_the_shipped_cmc_gives_its_records_first_probe(edition, real_file):
    """On a quarter of the test images, and from their full size."""
    real_file("stl10.zip")
    stl10, model = load_stl10(), load_model(edition.model("stl10", "cmc"))
    parts = np.flatnonzero(~stl10["test"]), np.flatnonzero(stl10["test"])[::4]
    (seen, labels), (unseen, truth) = (
        (model.transform(stl10["images"][rows]), stl10["labels"][rows]) for rows in parts
    )
    recorded = read_record(edition.record("stl10")).values("probe")[0]
    assert linear_probe(seen, labels, unseen, truth) == pytest.approx(recorded, abs=0.025)


def test_the_shipped_model_of_chapter_12_gives_its_records_first_probe(edition, real_file):
    real_file(tiny_imagenet.FILE)
    record = read_record(edition.record("scale.large"))
    split = split_images(load_tiny_imagenet(), 64, "test", probed=record.settings["probed"])
    model = load_model(edition.model("scale", "cmc"))
    train = model.transform(split.train.images.transpose(0, 2, 3, 1))
    test = model.transform(split.test.images.transpose(0, 2, 3, 1))
    accuracy = linear_probe(train, split.train.labels, test, split.test.labels)
    assert accuracy == pytest.approx(record.values("book_probe")[0], abs=0.005)


@pytest.mark.parametrize(("chapter", "side"), [("stl10", 96), ("scale", 64)])
def test_replicate_embed_opens_the_shipped_cmc(edition, tmp_path, chapter, side):
    pictures = stl10_stand_in()["images"][:3, :side, :side]
    path = edition.model(chapter, "cmc")
    (folder := tmp_path / "pictures").mkdir()
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{number}.png")
    assert main(["embed", str(path), str(folder), "--out", str(tmp_path / "z.csv")]) == 0
    features = pd.read_csv(tmp_path / "z.csv", index_col="id")
    np.testing.assert_allclose(features, load_model(path).transform(pictures), atol=1e-4)


def test_the_cover_is_chapter_4s_picture(edition, book):
    Edition(book).cover.unlink()
    export_cover(["norb"], Edition(book))
    assert Edition(book).cover.read_bytes() == edition.cover.read_bytes()


def test_the_reference_pages_cover_every_public_module(root):
    pages = "".join(page.read_text() for page in (root / "book/reference").glob("*.md"))
    public = {
        ".".join(path.relative_to(root / "src").with_suffix("").parts).removesuffix(".__init__")
        for path in (root / "src").rglob("*.py")
        if re.search(r"^__all__ = ", path.read_text(), re.M)
    }
    assert set(re.findall(r"automodule:: (\S+)", pages)) == public - {"replicate"}


def test_no_module_hides_a_public_name_of_its_package():
    for module in pkgutil.walk_packages(replicate.__path__, "replicate."):
        package, _, name = module.name.rpartition(".")
        assert name not in getattr(import_module(package), "__all__", []), module.name
