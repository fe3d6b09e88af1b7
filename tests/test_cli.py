import json
import os
import re
import subprocess
import sys

import pytest
import torch

from replicate.claims import CLAIMS
from replicate.cli import experiment_main, main
from replicate.experiments import norb
from replicate.records import read_record
from replicate.runs.chapters import chapters, experiment
from replicate.runs.out_of_memory import out_of_memory_advice


@pytest.mark.parametrize(
    ("arguments", "cause", "remedy"),
    [
        (["norbb"], "chapter 'norbb'", "norb"),
        (["norb", "--profile", "fast"], "profile 'fast'", "quick, cpu, gpu"),
        (["norb", "--device", "tpu"], "device 'tpu'", "auto, cpu"),
        (["norb", "-p", "stepz=3"], "parameter 'stepz'", "steps"),
        (["norb", "-p", "steps=0"], "steps cannot be '0'", "greater than 0"),
        (["norb", "-p", "margin=nan"], "margin cannot be 'nan'", "should be"),
        (["norb", "-p", "optimiser=lion"], "optimiser 'lion'", "adam, muon, sgd"),
        (["norb", "-p", "dataset=nowhere:load"], "No module named 'nowhere'", "module:function"),
        (["simclr", "-p", "distortion=5"], "distortion", "1.25"),
        (["norb", "-p", "steps"], "no value", "NAME=VALUE"),
        (["norb", "--profil=cpu", "--fast"], "--fast", "--help"),
        (["norb", "--profile", "cpu"], "there is no network", "--profile quick"),
        (["mnist", "--profile", "cpu"], "there is no network", "--profile quick"),
    ],
)
def test_a_mistake_gets_its_cause_and_remedy(book, empty_data, refused, arguments, cause, remedy):
    for line in (refused("run", *arguments), refused(*arguments, entry=experiment_main)):
        assert cause in line
        assert remedy in line
    assert not (book / "_build").exists()


def test_corrupt_data_get_one_line(book, empty_data, refused):
    (empty_data / "norb-airplanes.zip").write_text("<html>403</html>")
    line = refused("run", "norb", "--profile", "cpu")
    assert "damaged" in line
    assert "fetch_norb.py --force" in line


def test_only_a_real_profile_with_its_own_settings_is_published(book, refused):
    assert "never published" in refused("run", "--publish")
    assert "own settings" in refused("run", "--publish", "--profile", "cpu", "-p", "seeds=1")


@pytest.mark.parametrize("command", ["book", "claims", "compare"])
def test_a_run_that_was_never_made_is_asked_for(book, refused, command):
    assert "replicate run --profile cpu" in refused(command, "--profile", "cpu")


def test_new_writes_the_sources_and_overwrites_nothing(tmp_path, refused):
    folder = tmp_path / "a" / "café book"
    assert main(["new", str(folder)]) == 0
    assert (folder / "data_scripts/fetch_mnist.py").is_file()
    (folder / "_toc.yml").write_text("mine")
    assert "not an empty folder" in refused("new", str(folder))
    assert (folder / "_toc.yml").read_text() == "mine"


def test_claims_as_json(book, capsys):
    assert main(["claims", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [row["id"] for row in rows] == [claim.id for claim in CLAIMS]
    for row in rows:
        assert row.keys() >= {"id", "kind", "verdict", "profile", "seeds", "measured"}
        assert all(len(values) == len(row["seeds"]) for values in row["measured"].values())


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        ({"signature": {"losses": [[1, 2]], "scores": {}}}, "code"),
        ({"settings": {"margin": 2}}, "settings"),
    ],
)
def test_a_stale_result_is_reported(book, capsys, edit, why):
    path = book / "book/results/norb.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    main(["claims"])
    stale = [line for line in capsys.readouterr().out.splitlines() if f"STALE: its {why}" in line]
    assert [line.split()[0] for line in stale] == [c.id for c in CLAIMS if c.chapter == "norb"]


def test_the_route_without_jupyter_writes_a_record(book, empty_data):
    assert experiment_main(["springs", "-p", "steps=3", "-p", "ring_steps=50"]) == 0
    record = read_record(book / "_build/records/quick/springs.json")
    assert record.settings["steps"] == 3
    assert record.data["mnist"].origin == "stand-in"
    assert record.measured["force_error"][0] < 1e-6


def no_gpu_memory():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize(
    "allocate",
    [no_gpu_memory, lambda: torch.empty(2**60, dtype=torch.uint8), lambda: bytearray(2**60)],
)
def test_running_out_of_memory_names_the_setting(book, refused, monkeypatch, allocate):
    monkeypatch.setattr(norb, "measure", lambda run, seed: allocate())
    assert "lower training_images," in refused("4", entry=experiment_main)


@pytest.mark.parametrize("chapter", chapters())
def test_the_advice_on_memory_names_settings_that_the_chapter_has(chapter):
    named = re.search(r"lower (.*), with -p", out_of_memory_advice(chapter))[1].split(" or ")
    assert set(named) <= vars(experiment(chapter).SETTINGS["cpu"]).keys()


def test_a_fault_in_the_code_keeps_its_traceback(book, monkeypatch):
    monkeypatch.setattr(norb, "measure", lambda run, seed: int("four"))
    with pytest.raises(ValueError, match="invalid literal"):
        experiment_main(["norb"])


@pytest.mark.parametrize(("dev_mode", "has_traceback"), [("", False), ("1", True)])
def test_pythons_development_mode_shows_the_traceback_of_any_error(dev_mode, has_traceback):
    command = [sys.executable, "-m", "replicate.experiments", "--fast"]
    environment = os.environ | {"PYTHONDEVMODE": dev_mode}
    finished = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert finished.returncode != 0
    assert "--help" in finished.stderr
    assert ("Traceback" in finished.stderr) == has_traceback


def test_a_loss_that_is_not_finite_names_its_step_and_leaves_no_record(book, refused):
    line = refused("springs", "-p", "peak_rate=1e30", "-p", "ring_steps=50", entry=experiment_main)
    assert "not finite at step 2" in line
    assert not list((book / "_build").rglob("*.json"))


@pytest.mark.parametrize(
    ("name", "notebook", "source", "cause"),
    [
        ("mine", "02_mine", "", "chapter number 02 is used by both 02_mine and 02_mnist"),
        ("norb", "20_norb", "", "the chapter name norb is already used by the library"),
        ("typo", "20_typo", "def (", "experiments/typo.py does not import: SyntaxError"),
        ("slip", "20_slip", "a = 1\nb = c", "does not import at line 2: NameError"),
        ("empty", "20_empty", "", "needs measure(run, seed)"),
        ("alone", "alone", "", "needs experiments/NAME.py and notebooks/NN_NAME.ipynb"),
    ],
)
def test_a_mistake_in_a_readers_chapter_is_named(book, refused, name, notebook, source, cause):
    (book / "experiments").mkdir()
    (book / f"experiments/{name}.py").write_text(source)
    (book / f"notebooks/{notebook}.ipynb").touch()
    assert cause in refused("run", name)


def test_a_books_chapters_are_those_in_its_folder(book, capsys, refused):
    (book / "notebooks/11_simclr.ipynb").rename(book / "notebooks/11_notes.ipynb")
    (book / "notebooks/04_norb.ipynb").rename(book / "notebooks/19_norb.ipynb")
    assert list(chapters().items())[-1] == ("norb", "19_norb")
    assert "simclr" not in chapters()
    assert "unknown chapter 'simclr'" in refused("run", "simclr")
    assert main(["claims", "--json"]) == 0
    listed = {row["id"] for row in json.loads(capsys.readouterr().out)}
    assert {claim.id for claim in CLAIMS} - listed == {"cmc.simclr.stl10"}
