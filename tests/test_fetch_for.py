"""Fetching what chosen chapters need, and no more."""

from importlib import import_module

import fetch_for
import pytest


@pytest.fixture
def fetched(empty_data, monkeypatch, capsys):
    """Each script that is called, with its options and what had been said before it."""
    calls = {}
    for name in fetch_for.CONVERTED:

        def note(options, name=name):
            calls[name] = options, capsys.readouterr().out
            return 0

        monkeypatch.setattr(import_module(f"fetch_{name}"), "main", note)
    return calls


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ("norb", {"norb": []}),
        ("5", {}),
        ("scale.middle", {"tiny_imagenet": []}),
        ("5 10", {"nyu": []}),
        ("simclr 2", {"mnist": [], "stl10": ["--labelled-only"], "ucf101": []}),
        ("negatives --profile gpu", {"stl10": ["--labelled-only"]}),
        ("stl10 --profile gpu --mirror here", {"stl10": ["--mirror=here"]}),
    ],
)
def test_only_what_the_chapters_need_is_fetched(fetched, arguments, wanted):
    assert fetch_for.main(arguments.split()) == 0
    assert {name: options for name, (options, _) in fetched.items()} == wanted


def test_disk_and_time_are_said_first(fetched, empty_data):
    fetch_for.main(["norb"])
    said = fetched["norb"][1]
    assert "0.13 GB" in said and "up to 0.2 GB of disk" in said and "min on two cores" in said
    (empty_data / "norb-airplanes.zip").touch()
    fetch_for.main(["norb", "--seeds", "1"])
    assert "GB" not in fetched["norb"][1]
    assert fetched["norb"][1].splitlines()[-1] != said.splitlines()[-1]


@pytest.mark.parametrize(("profile", "size"), [("cpu", "0.23 GB"), ("gpu", "2.64 GB")])
def test_stl10s_size_is_that_of_the_source_that_the_profile_needs(fetched, profile, size):
    fetch_for.main(["stl10", "--profile", profile])
    assert size in fetched["stl10"][1]


def test_an_unknown_chapter_fetches_nothing(fetched, refused):
    assert "unknown chapter" in refused("norb", "nrob", entry=fetch_for.main)
    assert not fetched


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("norb --seeds 0", "at least 1, got 0"),
        ("norb --profile gpu --seeds 2", "leave out --seeds"),
    ],
)
def test_seeds_that_the_estimate_cannot_use_are_refused(fetched, refused, arguments, cause):
    assert cause in refused(*arguments.split(), entry=fetch_for.main)
    assert not fetched
