"""`replicate compare`, and the records from other machines."""

import json
import shutil

import pytest

from replicate.claims import verdicts
from replicate.claims.comparison import compare_numbers
from replicate.claims.elsewhere import agreement, read_elsewhere
from replicate.claims.tolerances import kind_of, tolerance
from replicate.cli import experiment_main, main
from replicate.datasets import mnist_stand_in
from replicate.records import read_records, write_record
from replicate.runs.editions import Edition, last_run

PHOTOGRAPHS = ["stl10", "negatives", "which_views", "simclr"]


@pytest.fixture
def records(root):
    return read_records(Edition(root).results)


@pytest.fixture
def real_compare(book, capsys):
    """Compare these records, as the last cpu run. Returns the exit status and the output."""

    def run(fresh, *options):
        shutil.rmtree(last_run("cpu").root, ignore_errors=True)
        for record in fresh:
            write_record(record, last_run("cpu").record(record.name))
        return main(["compare", *options]), capsys.readouterr().out

    return run


@pytest.fixture
def compare(real_compare, monkeypatch):
    """The same without the check for staleness, which can run every chapter in miniature."""
    monkeypatch.setattr(verdicts, "staleness", lambda record: None)
    monkeypatch.setattr(verdicts, "prepare_checks", lambda records: None)
    return real_compare


def changed(record, change, names):
    """Return a copy of the record, with the function applied to the named measurements."""
    copy = record.model_copy(deep=True)
    for name in names:
        if name in copy.measured:
            copy.measured[name] = [change(value) for value in copy.measured[name]]
        else:
            copy.measured_once[name] = change(copy.measured_once[name])
    return copy


def one_seed(record, seed):
    measured = {name: [values[seed]] for name, values in record.measured.items()}
    settings = record.settings | {"seeds": 1}
    return record.model_copy(update={"measured": measured, "seeds": [0], "settings": settings})


def test_the_published_run_agrees_with_itself(compare, records):
    status, report = compare(records.values(), "--strict")
    assert status == 0
    assert "identical" in report and report.endswith("Verdicts changed: 0\n")


def test_strict_checks_the_numbers_and_the_code_that_gave_them(real_compare, book, records):
    for chapter in records.keys() - {"springs"}:  # so that only one chapter's code is checked
        Edition(book).record(chapter).unlink()
    status, report = real_compare([records["springs"]], "--strict")
    assert status == 0
    assert "drlim.collapse: still replicated" in report and "stale" not in report

    other_code = changed(records["springs"], lambda _: 0.009, ["radius_ratio"])
    other_code.signature.losses[0][0] += 1
    status, report = real_compare([other_code], "--strict")
    assert status == 1
    assert "MOVED springs radius_ratio" in report and "Verdicts changed: 0" in report
    assert "this run is stale: its code has changed" in report


@pytest.mark.parametrize("checksum", [None, "of the official data"])
def test_every_probe_7_points_lower_is_named(compare, records, checksum):
    lowered = set()
    for chapter in PHOTOGRAPHS:
        probes = [name for name in records[chapter].names if name.endswith("probe")]
        names = [name for name in probes if "action" not in name]
        lowered |= {(chapter, name) for name in names}
        records[chapter] = changed(records[chapter], lambda value: value - 0.07, names)
        if checksum:
            records[chapter].data["stl10"].checksum = checksum
    assert compare(records.values())[0] == 0
    status, report = compare(records.values(), "--strict")
    assert status == 1
    assert "MOVED stl10 probe: 0.7" in report
    assert ("stl10 ran on other data" in report) == bool(checksum)
    numbers = json.loads(compare(records.values(), "--json")[1])["numbers"]
    assert {(row["chapter"], row["name"]) for row in numbers if row["moved"]} == lowered


def test_a_chapter_without_a_claim_is_checked_too(compare, records):
    wrong = [changed(records["your_data"], lambda _: 99, records["your_data"].names)]
    assert compare(wrong)[0] == 0
    status, report = compare(wrong, "--strict")
    assert (status, report.count("MOVED")) == (1, len(wrong[0].names))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("options", [[], ["--strict"]])
def test_one_faithful_seed_passes(compare, records, seed, options):
    status, report = compare([one_seed(records["norb"], seed)], *options)
    assert status == 0
    assert "drlim.norb.cylinder: a verdict needs 5 seeds; published as replicated" in report


@pytest.mark.parametrize("options", [[], ["--strict"]])
def test_a_changed_verdict_fails_either_way(compare, records, options):
    wrong = [changed(records["mnist"], lambda _: 0.1, ["paper_slant_r2"])]
    status, report = compare(wrong, *options)
    assert status == 1
    assert "drlim.mnist.slant: CHANGED from replicated to not replicated" in report
    assert "-> 0.1 " in report
    found = json.loads(compare(wrong, "--json", *options)[1])["verdicts"]
    assert [row["id"] for row in found if row["changed"]] == ["drlim.mnist.slant"]


@pytest.mark.parametrize("options", [[], ["--strict"]])
def test_a_close_verdict_that_flips_is_reported_and_passes(compare, records, options):
    """The limit is 0.95, and the published run has 0.946."""
    names = ["pixel_graph_shift_accuracy"]
    close = changed(records["shifts"], lambda value: max(value, 0.951), names)
    status, report = compare([close], *options)
    assert status == 0
    assert "drlim.shift.clusters: CHANGED from not replicated to replicated" in report
    assert "the verdict is close" in report


def test_the_first_run_of_a_part_changes_no_verdict(compare, book, records):
    Edition(book).record("mnist.even").unlink()
    status, report = compare([records["springs"], records["mnist.even"]], "--strict")
    assert status == 0
    assert "drlim.mnist.even: not replicated; no run is published" in report


def test_a_run_on_validation_data_reproduces_no_verdict(compare, records):
    records["norb"].settings["held_out"] = "validation"
    assert compare([records["norb"]], "--strict")[0] == 1


def test_strict_fails_on_another_signature_though_no_number_moved(compare, records):
    records["norb"].signature.losses[0][2] *= 1.01
    assert compare([records["norb"]])[0] == 0
    status, report = compare([records["norb"]], "--strict")
    assert status == 1
    assert "OTHER CODE in norb" in report and "MOVED" not in report
    assert json.loads(compare([records["norb"]], "--json")[1])["other_code"] == ["norb"]


def test_a_missing_number_fails_and_a_timing_does_not(compare, records):
    timings = [name for name in records["negatives"].names if name.endswith("_time")]
    slow = changed(records["negatives"], lambda value: 100 * value, timings)
    assert timings and compare([slow], "--strict")[0] == 0
    del slow.measured_once["full_probe"]
    status, report = compare([slow], "--strict")
    assert status == 1 and "-> missing" in report


def test_only_the_named_chapters_count(compare, records, refused):
    wrong = changed(records["your_data"], lambda _: 99, records["your_data"].names)
    assert compare([wrong, records["norb"]], "--strict", "4")[0] == 0
    assert "replicate run springs --profile cpu" in refused("compare", "springs")


def test_strict_refuses_to_compare_nothing(compare, records, refused):
    records["norb"].profile = "gpu"
    write_record(records["norb"], last_run("gpu").record("norb"))
    assert "no published gpu run" in refused("compare", "--strict", "--profile", "gpu")


def test_a_tolerance_follows_the_spread_the_seeds_and_the_count():
    values = [0.60, 0.62, 0.64, 0.61, 0.63]  # their standard deviation is 0.0158
    alone = tolerance("probe", values, 5, 1)
    assert alone == pytest.approx(1.5 * 2.5758 * 0.015811 * 0.4**0.5, rel=1e-3)
    assert tolerance("probe", values, 1, 1) == pytest.approx(alone * 3**0.5)
    assert tolerance("probe", values, 5, 100) == pytest.approx(alone * 3.8906 / 2.5758, rel=1e-3)
    assert tolerance("probe", [0.6] * 5, 5, 1) == pytest.approx(alone * 0.005 / 0.015811, rel=1e-3)
    assert tolerance("probe", values, 5, 1, same_data=False) == pytest.approx(alone + 0.015)
    assert tolerance("probe", [0.6], 1, 1) == 0.04


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("two_frames_action_probe", "Probe on 212 clips"),
        ("step100_probe", "Other probe, or mIoU"),
        ("paper_accuracy_drop", "Accuracy"),
        ("core_r2_12", "R² of one factor"),
        ("dot_correlation_2", "Other R², or a critic's fit"),
        ("first_oracle_4_128", "Nats"),
        ("bound_error", "Any other"),
    ],
)
def test_a_measurements_name_gives_its_kind(name, label):
    assert kind_of(name).label == label


def test_nearly_every_published_number_is_compared(records):
    published = sum(len(record.names) for record in records.values())
    assert len(compare_numbers(records, records)) > 0.9 * published


def small_digits(profile):
    return mnist_stand_in()


def test_one_command_keeps_a_record_from_this_machine(book, refused, capsys):
    shutil.rmtree(Edition(book).elsewhere, ignore_errors=True)
    assert "no evidence" in refused("springs", "--elsewhere", entry=experiment_main)
    small = "seeds=1 steps=5 ring_steps=60 train_each=60 test_each=20"
    options = [f"-p={text}" for text in [*small.split(), "dataset=test_compare:small_digits"]]
    assert experiment_main(["springs", "--profile", "cpu", "--elsewhere", *options]) == 0
    (record,) = read_elsewhere(Edition(book))
    assert record.settings["steps"] == 5
    assert "Other settings\nradius_ratio" in capsys.readouterr().out


def test_a_record_from_elsewhere_says_what_agrees_and_is_never_stale(records, monkeypatch):
    monkeypatch.setattr(verdicts, "staleness", lambda record: pytest.fail("it checked the code"))
    published = records["springs"]
    assert agreement(published, published) == ["2 of 2 verdicts agree", "6 of 6 numbers agree"]
    lines = agreement(changed(published, lambda _: 0.5, ["radius_ratio"]), published)
    assert lines[:3] == [
        "1 of 2 verdicts agree",
        "drlim.collapse is not replicated here",
        "5 of 6 numbers agree",
    ]
    assert lines[3].startswith("radius_ratio: 0.000")


def test_the_records_from_elsewhere_name_their_commit(root):
    found = read_elsewhere(Edition(root))
    assert found and all(record.commit and "dirty" not in record.commit for record in found)
