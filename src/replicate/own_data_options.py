"""The options of ``replicate fit`` and ``replicate embed``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

__all__: list[str] = []

DATA = "a folder or zip of pictures, a CSV, or .npy"


def add_commands(commands: Any) -> None:
    fit = commands.add_parser("fit", help="learn from your own pictures or table")
    methods = fit.add_subparsers(title="methods", dest="method", required=True)
    drlim = methods.add_parser("drlim", help="a map that keeps similar samples close")
    drlim.add_argument("data", metavar="DATA", type=Path, nargs=1, help=DATA)
    drlim.add_argument("--components", metavar="N", type=int, default=2, help="default: 2")
    priors = drlim.add_mutually_exclusive_group()
    priors.add_argument(
        "--prior",
        choices=("nearest", "groups", "order", "loop"),
        help="what is similar: the 5 nearest (the default), the same subfolder or group, "
        "the next in order, or that with the last next to the first",
    )
    priors.add_argument("--pairs", metavar="CSV", type=Path, help="list the ids of similar pairs")
    drlim.add_argument("--group", metavar="COLUMN", help="a table's column of groups")
    cmc = methods.add_parser("cmc", help="features of what several views share")
    cmc.add_argument(
        "data",
        metavar="DATA",
        type=Path,
        nargs="+",
        help=f"colour pictures, or for each view {DATA}",
    )
    cmc.add_argument("--negatives", metavar="N", type=int, help="draw N from a memory bank")
    for method in (drlim, cmc):
        method.add_argument("--out", metavar="MODEL", type=Path, required=True)
        method.add_argument("--max-steps", metavar="N", type=int, help="default: from the data")
        method.add_argument("--seed", metavar="N", type=int, default=0, help="default: 0")
        method.add_argument(
            "--ignore", metavar="COLUMN", action="append", default=[], help="may be repeated"
        )
        _add_shared(method)
    fit.set_defaults(command=_fit)

    embed = commands.add_parser("embed", help="apply a fitted model, and write the coordinates")
    embed.add_argument("model", metavar="MODEL", type=Path)
    embed.add_argument("data", metavar="DATA", type=Path, nargs="+", help="as for fit")
    embed.add_argument("--out", metavar="CSV", type=Path, required=True)
    embed.add_argument(
        "--plot",
        metavar="PICTURE",
        type=Path,
        nargs="?",
        const=True,
        help="draw the map too; by default beside the CSV, as .png",
    )
    _add_shared(embed)
    embed.set_defaults(command=_embed)


def _add_shared(parser: ArgumentParser) -> None:
    parser.add_argument("--id", metavar="COLUMN", help="a table's column of ids")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda, mps (default: auto)")


def _fit(arguments: Namespace) -> None:
    from replicate.own_data import fit

    fit(arguments)


def _embed(arguments: Namespace) -> None:
    from replicate.own_data import embed

    embed(arguments)
