"""Say what running these chapters takes in disk and time, and fetch the data that they lack."""

import shutil
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module

from fetching import add_mirror_option, report

from replicate.datasets import stl10
from replicate.datasets.sources import Source, download_size, missing_files
from replicate.errors import InputError
from replicate.folders import data_folder
from replicate.records import read_records
from replicate.runs.editions import published
from replicate.runs.parts import all_parts, find_part, load_part
from replicate.runs.settings import data_sets

# Each data set's GB at most once it is converted, in the data folder and the cache together.
CONVERTED = {
    "mnist": 0.07,
    "norb": 0.06,
    "stl10": 0.8,
    "nyu": 2.9,
    "ucf101": 0.6,
    "tiny_imagenet": 1.9,
}
UNLABELLED = 5.6  # GB more, for STL-10's unlabelled images
SPEED = 0.01  # GB a second, for the estimate
ONCE_IN_SEEDS = 2  # the arms that decide no claim cost about as much as so many seeds


def run_time(chosen: Sequence[str], seeds: int | None) -> str:
    """Say how long the chapters take, judging by the published runs."""
    seconds = 0.0
    for chapter, record in read_records(published().results).items():
        if chapter not in chosen:
            continue
        once = ONCE_IN_SEEDS if record.measured_once else 0
        wanted = len(record.seeds) if seeds is None else seeds
        seconds += record.seconds * (wanted + once) / (len(record.seeds) + once)
    return (
        f"The seeds take about {seconds / 60:.0f} min on two cores, and a notebook's cells up to 4."
    )


def sources_of(name: str, unlabelled: bool) -> list[Source]:
    if name == "stl10":
        return stl10.sources(unlabelled)
    return import_module(f"replicate.datasets.{name}").sources()


def gigabytes_to_download(sources: Sequence[Source]) -> float:
    """Return the size of the missing files' downloads, if the first source of each works."""
    size = 0
    for file in missing_files(sources):
        first = next(source for source in sources if source.file == file)
        size += download_size(first, mirrors=())
    return size / 1e9


def download_cost(missing: Sequence[str], unlabelled: bool) -> str:
    """Say how much time and disk these data sets take to fetch."""
    download = sum(gigabytes_to_download(sources_of(name, unlabelled)) for name in missing)
    disk = download + sum(CONVERTED[name] for name in missing)
    if unlabelled and "stl10" in missing:
        disk += UNLABELLED
    free = shutil.disk_usage(data_folder()).free / 1e9
    return (
        f"To fetch: {', '.join(missing)}. That is {download:.2f} GB, or "
        f"{download / SPEED / 60:.1f} min at {1000 * SPEED:.0f} MB/s. "
        f"It needs up to {disk:.1f} GB of disk, and {free:.1f} GB are free."
    )


def fetch_for(chosen: Sequence[str], profile: str, seeds: int | None, mirrors: list[str]) -> int:
    """Run the script of each data set that the chapters use. Return the exit status."""
    used: set[str] = set()
    unlabelled = False
    for chapter in chosen:
        settings = load_part(chapter).settings[profile]
        used.update(data_sets(settings))
        if profile == "gpu" and getattr(settings, "unlabelled", 0) != 0:
            unlabelled = True
    names = [name for name in CONVERTED if name in used]
    listed = ", ".join(names) if names else "none"
    print(f"Data for {', '.join(chosen)}: {listed}.")

    missing = [name for name in names if missing_files(sources_of(name, unlabelled))]
    if missing:
        data_folder().mkdir(parents=True, exist_ok=True)
        print(download_cost(missing, unlabelled))
    if profile == "cpu":
        print(run_time(chosen, seeds), flush=True)

    for name in names:
        options = [f"--mirror={mirror}" for mirror in mirrors]
        if name == "stl10" and not unlabelled:
            options.append("--labelled-only")
        status = import_module(f"fetch_{name}").main(options)
        if status != 0:
            return status
    return 0


def check_seeds(seeds: int | None, profile: str) -> None:
    if seeds is None:
        return
    if seeds < 1:
        raise InputError(f"--seeds must be at least 1, got {seeds}")
    if profile != "cpu":
        raise InputError(f"the {profile} profile has no estimate of the time: leave out --seeds")


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("chapters", metavar="CHAPTER", nargs="*", help="default: all")
    parser.add_argument("--profile", choices=("cpu", "gpu"), default="cpu", help="default: cpu")
    parser.add_argument("--seeds", type=int, metavar="N", help="for the estimate of the time")
    add_mirror_option(parser)
    arguments = parser.parse_args(argv)
    try:
        check_seeds(arguments.seeds, arguments.profile)
        named = [find_part(name) for name in arguments.chapters or all_parts()]
        chosen = list(dict.fromkeys(named))  # each once, in order
        return fetch_for(chosen, arguments.profile, arguments.seeds, arguments.mirror)
    except (InputError, OSError) as error:
        return report(error)


if __name__ == "__main__":
    raise SystemExit(main())
