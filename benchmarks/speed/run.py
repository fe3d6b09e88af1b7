"""Time the library beside what a user would pick instead. It needs data and a quiet machine."""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import losses
import maps
import probes
import recipes
import steps
import torch
from tabulate import tabulate
from timing import Row

from replicate.datasets import load_mnist, load_tiny_imagenet
from replicate.errors import InputError
from replicate.folders import atomic_write
from replicate.runs.provenance import hardware

TABLES = {
    "cmc": (losses.bank, steps.bank_step, losses.infonce, steps.crops),
    "scale": (steps.operations, probes.probe, recipes.recipe),
    "drlim": (maps.sampler, maps.unseen_digits, maps.growth),
}
CASES = {case.__name__: case for cases in TABLES.values() for case in cases}
PEERS = {
    "cmc": ("pytorch-metric-learning", "pillow", "scikit-image"),
    "scale": ("scikit-learn",),
    "drlim": ("umap-learn",),
}
NEEDS = {
    probes.probe: load_tiny_imagenet,
    recipes.recipe: load_tiny_imagenet,
    maps.sampler: load_mnist,
    maps.unseen_digits: load_mnist,
}
BOOK = Path(__file__).parents[2] / "book"
ROUNDS = 11
Case = Callable[[int], Iterator[Row]]  # from the number of rounds


def publish(name: str, rows: list[list[str]]) -> None:
    table = tabulate(rows, ["Work", "Beside", "Median (range)"], "github")
    packages = ", ".join(f"{package} {version(package)}" for package in ("torch", *PEERS[name]))
    with atomic_write(BOOK / f"speed-{name}.md") as draft:
        draft.write_text(f"{table}\n\n{hardware(torch.device('cpu'))}; {packages}.\n", "utf-8")


def load_data(cases: Sequence[Case]) -> None:
    """Load what the cases need, so that missing data show before any timing."""
    for load in {NEEDS[case] for case in cases if case in NEEDS}:
        load()


def run_cases(cases: Sequence[Case]) -> list[list[str]]:
    """Print every row, and return those of the book's table, without their goals."""
    rows = []
    for case in cases:
        for row in case(ROUNDS):
            print(*row.cells(), sep=" | ", flush=True)
            if row.in_book:
                rows.append(row.cells()[:-1])
    return rows


def main() -> None:
    names = [*TABLES, *CASES]
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(names))
    parser.add_argument("--publish", action="store_true", help="replace the book's tables")
    arguments = parser.parse_args()
    unknown = set(arguments.cases) - set(names)
    if unknown:
        parser.error(f"unknown case {min(unknown)!r}: choose from {', '.join(names)}")
    if arguments.publish and set(arguments.cases) - set(TABLES):
        parser.error("a table comes from one run of all its cases: name cmc, scale or drlim")
    chosen = {}
    for name in arguments.cases or TABLES:
        chosen[name] = TABLES[name] if name in TABLES else (CASES[name],)
    try:
        for cases in chosen.values():
            load_data(cases)
    except (InputError, OSError) as error:
        parser.error(str(error))
    for name, cases in chosen.items():
        rows = run_cases(cases)
        if arguments.publish:
            publish(name, rows)


if __name__ == "__main__":
    main()
