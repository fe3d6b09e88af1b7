"""Time the library beside what a user would pick instead. It needs MNIST and a quiet machine."""

from argparse import ArgumentParser
from importlib.metadata import version
from pathlib import Path

import losses
import maps
import steps
import torch
from tabulate import tabulate

from replicate.datasets import load_mnist
from replicate.folders import replacing
from replicate.runs.provenance import hardware

CASES = {
    case.__name__: case
    for case in (
        losses.bank,
        steps.bank_step,
        losses.infonce,
        steps.crops,
        steps.operations,
        maps.sampler,
        maps.unseen_digits,
        maps.growth,
    )
}
PACKAGES = ("torch", "pytorch-metric-learning", "pillow", "scikit-image", "umap-learn")
PUBLISHED = Path(__file__).parents[2] / "book" / "speed-table.md"
ROUNDS = 11


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--publish", action="store_true", help="replace the book's table")
    arguments, rows = parser.parse_args(), []
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown case {min(unknown)!r}: choose from {', '.join(CASES)}")
    if arguments.publish and arguments.cases:
        parser.error("the book's table comes from one run of every case: name none")
    chosen = [CASES[name] for name in arguments.cases or CASES]
    try:
        if maps.sampler in chosen or maps.unseen_digits in chosen:
            load_mnist()
    except (ValueError, OSError) as error:
        parser.error(str(error))
    for case in chosen:
        for row in case(ROUNDS):
            rows.append(row.cells())
            print(*rows[-1], sep=" | ", flush=True)
    if arguments.publish:
        table = tabulate(rows, ["Work", "Beside", "Median (range)", "Goal"], "github")
        packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
        with replacing(PUBLISHED) as draft:
            draft.write_text(f"{table}\n\n{hardware(torch.device('cpu'))}; {packages}.\n", "utf-8")


if __name__ == "__main__":
    main()
