"""A reader's own chapter: the example, the closing project's starts, and mistakes in claims."""

import ast
import pkgutil
import re
import shutil
from dataclasses import replace
from pathlib import Path

import nbformat
import numpy as np
import pytest
from chapter_cells import Executed, run_cell
from IPython.display import Markdown
from test_publishing import add_chapter

from replicate.claims import check_claims
from replicate.cli import experiment_main
from replicate.errors import InputError
from replicate.graphs import sequence_graph
from replicate.notebook import start
from replicate.runs.chapters import experiment
from replicate.runs.dry_run import dry_run
from replicate.runs.lifecycle import open_run
from replicate.setups.photographs import draw

ROOT = Path(__file__).parents[1]
EXAMPLE = "example/notebooks/20_soft_push.ipynb"
CLAIMING = """
from dataclasses import dataclass
from pathlib import Path

from replicate.claims import Claim, Comparison, Threshold

@dataclass(frozen=True)
class Settings:
    seeds: int = 1
    steps: int = 400
    rivals: tuple[str, ...] = ("pca", "lle")

SETTINGS = {"quick": Settings(rivals=("pca",)), "cpu": Settings(), "gpu": Settings()}

def measure(run, seed):
    if run.profile != "quick":
        Path(__file__).with_name("trained").touch()
    return dict.fromkeys(["ours", f"step{run.settings.steps}", *run.settings.rivals], 1.0)

def measure_once(run, seed):
    return {"untrained": 0.0}

def claim(id="tiny.wins", chapter="tiny", test=Comparison(("ours", "pca")), **fields):
    return Claim(id, chapter, "We win.", "Ours is higher.", test, **fields)

CLAIMS = """


def printed_code(book):
    """Return the blocks of Python on the closing project's page."""
    page = (book / "book/project.md").read_text("utf-8")
    return re.findall(r"```python\n(.*?)```", page, re.DOTALL)


def printed_block(book, words):
    (block,) = [block for block in printed_code(book) if words in block]
    return block


def printed_function(name):
    names = {}
    exec(printed_block(ROOT, f"def {name}("), names)
    return names[name]


def add_momentum_chapter(book):
    """Do what the closing project's page says for its question on the memory bank."""
    (book / "experiments/momentum.py").write_text(printed_block(book, "CLAIMS = "))
    notebook = nbformat.read(book / EXAMPLE, 4)
    notebook.cells[2:] = [nbformat.v4.new_code_cell(printed_block(book, "run = start("))]
    nbformat.write(notebook, book / "notebooks/21_momentum.ipynb")


@pytest.fixture
def example(book):
    shutil.copytree(ROOT / "example", book, dirs_exist_ok=True)
    return experiment("soft_push")


def test_the_example_and_the_projects_starts_import_only_names_of_the_reference():
    sources = [*printed_code(ROOT), (ROOT / "example/experiments/soft_push.py").read_text()]
    cells = nbformat.read(ROOT / EXAMPLE, 4).cells
    sources += [cell.source for cell in cells if cell.cell_type == "code"]
    nodes = ast.walk(ast.parse("\n".join(sources)))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    from_library = [node for node in imports if node.module.startswith("replicate")]
    assert from_library
    for node in from_library:
        public = pkgutil.resolve_name(node.module).__all__
        assert {alias.name for alias in node.names} <= set(public)


def test_the_examples_pilot_needs_no_test_digit_and_scores_on_none_that_it_trains_on(example):
    final = open_run("soft_push")
    pilot = open_run("soft_push", changes={"held_out": "validation"})
    data = pilot.data["mnist"]
    blanked = np.where(data["test"][:, None, None], 0, data["images"])
    pilot.data["mnist"] = replace(data, arrays=data.arrays | {"images": blanked})

    def pictures(digits):
        assert all(image.any() for image in digits.images)
        return {image.tobytes() for image in digits.images}

    seen, validation = map(pictures, example.draw(pilot, seed=0))
    seen_at_last, test = map(pictures, example.draw(final, seed=0))
    assert seen == seen_at_last
    assert (len(seen), len(validation), len(test)) == (640, 160, 200)
    assert len(seen | validation | test) == 1000


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_the_examples_cells_give_the_modules_map_which_beats_its_control(example, monkeypatch):
    monkeypatch.setattr("replicate.notebook.check_claims", lambda name: None)  # for speed
    names = {"profile": "quick", "device": "cpu", "resume": False, "changes": {}}
    shown = []
    for cell in nbformat.read(ROOT / EXAMPLE, 4).cells:
        if "## The evidence" in cell.source:
            break
        if cell.cell_type == "code" and "tags" not in cell.metadata:
            shown += run_cell(cell.source, names)
    texts = [value.data for value in shown if isinstance(value, Markdown)]
    accuracy = Executed(names, {}, texts).scores("Accuracy")
    measured = example.measure(names["run"], seed=0)
    assert accuracy["yours"] == pytest.approx(measured["accuracy"], abs=1e-3)
    assert accuracy["untrained"] == pytest.approx(measured["untrained_accuracy"], abs=1e-3)
    assert accuracy["yours"] > accuracy["untrained"] + 0.05


@pytest.mark.parametrize("share", [0, 0.1, 1])
def test_rewiring_moves_its_share_of_the_edges(share):
    graph = sequence_graph(1001)
    moved = printed_function("rewired")(graph, share, seed=0)
    assert moved.nnz == pytest.approx(graph.nnz, rel=0.01)
    assert graph.multiply(moved).nnz / graph.nnz == pytest.approx(1 - share, abs=0.01)


@pytest.mark.slow
@pytest.mark.thorough
def test_a_change_of_the_pictures_reaches_training_and_both_sides_of_the_probe():
    split = draw(open_run("negatives"))
    changed = printed_function("with_pictures")(split, np.invert)
    np.testing.assert_array_equal(changed.pretraining, 255 - split.pretraining)
    for before, after in [(split.train, changed.train), (split.test, changed.test)]:
        np.testing.assert_array_equal(after.images, 255 - before.images)
        np.testing.assert_array_equal(after.labels, before.labels)


@pytest.mark.parametrize(
    ("claims", "fault", "way_out"),
    [
        ('[claim(controls=["untrained"])]', "has controls=['untrained']", 'controls={"untrained":'),
        ('[claim(controls={"a": ["pca"]})]', "has controls={'a'", "the name of one measurement"),
        ('[claim(test=("ours", "pca"))]', "has no test", "write Comparison("),
        ('[claim(chapter="mnist")]', "names the chapter 'mnist'", "write 'tiny'"),
        ('[claim(part="fresh")]', "names the part 'fresh'", "write part=None"),
        ("[claim(), claim()]", "repeats the claim", "its own id"),
    ],
)
def test_a_wrongly_written_claim_is_refused_before_training(book, refused, claims, fault, way_out):
    add_chapter(book, "20_tiny", CLAIMING + claims)
    line = refused("run", "tiny", "--profile", "cpu")
    assert "'tiny.wins'" in line and fault in line and way_out in line
    assert not (book / "experiments/trained").exists()


def test_a_claim_outside_a_list_is_refused(book, refused):
    add_chapter(book, "20_tiny", CLAIMING + "claim()")
    assert "write CLAIMS = [Claim(...)]" in refused("run", "tiny")


@pytest.mark.slow
@pytest.mark.thorough
def test_a_control_that_is_not_measured_is_refused_on_every_route_before_training(book, refused):
    add_chapter(book, "20_tiny", CLAIMING + '[claim(controls={"untrained": "untraind"})]')
    line = refused("run", "tiny", "--profile", "cpu")
    assert "the claim 'tiny.wins' in experiments/tiny.py names 'untraind' in its controls" in line
    assert line.endswith("choose from lle, ours, pca, step5, untrained")
    assert refused("tiny", "--profile", "cpu", entry=experiment_main) == line
    with pytest.raises(InputError, match="names 'untraind' in its controls"):
        start("tiny", "cpu", "cpu", False, {})
    assert not (book / "experiments/trained").exists()


def test_a_test_of_something_that_is_not_measured_is_refused(book, refused):
    add_chapter(book, "20_tiny", CLAIMING + '[claim(test=Threshold(("our", ">", 0)))]')
    dry_run("tiny")  # here, since a new process takes seconds to start
    assert "names 'our' in its test" in refused("run", "tiny")


def test_names_that_the_quick_settings_would_not_give_are_accepted(book):
    claims = '[claim(test=Comparison(("step400", "lle")), controls={"a": "untrained"})]'
    add_chapter(book, "20_tiny", CLAIMING + claims)
    dry_run("tiny")
    check_claims("tiny")
    assert not (book / "experiments/trained").exists()


def test_a_copy_that_still_opens_the_examples_run_is_refused(book, example, refused):
    module = (book / "experiments/soft_push.py").read_text()
    (book / "experiments/mine.py").write_text(module.replace("soft_push", "mine"))
    shutil.copyfile(ROOT / EXAMPLE, book / "notebooks/21_mine.ipynb")
    line = refused("run", "mine")
    assert "21_mine.ipynb opens the run of soft_push: write 'mine' in its call of start" in line
