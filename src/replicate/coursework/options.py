"""The commands ``replicate assign`` and ``replicate grade``."""

import math
from argparse import Namespace
from pathlib import Path
from typing import Any


def add_commands(commands: Any) -> None:
    assign = commands.add_parser("assign", help="write the handouts and their solutions")
    assign.add_argument("--out", metavar="DIR", type=Path, required=True)
    assign.set_defaults(command=_assign)

    grade = commands.add_parser("grade", help="mark submissions; this runs the students' code")
    grade.add_argument("folder", metavar="FOLDER", type=Path, help="of notebooks and zips")
    grade.add_argument("--out", metavar="CSV", type=Path, required=True)
    grade.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=20,
        help="for one cell, or one question's checks (default: 20)",
    )
    grade.set_defaults(command=_grade)
    for parser in (assign, grade):
        parser.add_argument(
            "--assignments",
            metavar="DIR",
            type=Path,
            help="the masters (default: ./assignments, or else the book's)",
        )


def _assignments(arguments: Namespace) -> Any:
    from replicate.coursework.masters import masters_folder, read_assignments

    folder = masters_folder(arguments.assignments)
    print(f"Reading the masters in {folder}", flush=True)
    return read_assignments(folder)


def _assign(arguments: Namespace) -> None:
    from replicate.coursework.masters import write_assignments

    write_assignments(_assignments(arguments), arguments.out)
    print(f"Hand out {arguments.out / 'student'}, and keep {arguments.out / 'solutions'}")


def _grade(arguments: Namespace) -> None:
    if not 0 < arguments.timeout < math.inf:
        raise ValueError(f"--timeout must be a positive number, got {arguments.timeout}")
    from replicate.coursework.gradebook import grade

    grade(arguments.folder, arguments.out, _assignments(arguments), arguments.timeout)
