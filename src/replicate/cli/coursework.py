"""The commands ``replicate assign`` and ``replicate grade``."""

import math
from argparse import Namespace

from replicate.coursework import gradebook, masters


def assign(arguments: Namespace) -> None:
    masters.write_assignments(_assignments(arguments), arguments.out)
    print(f"Hand out {arguments.out / 'student'}, and keep {arguments.out / 'solutions'}")


def grade(arguments: Namespace) -> None:
    if not 0 < arguments.timeout < math.inf:
        raise ValueError(f"--timeout must be a positive number, got {arguments.timeout}")
    gradebook.grade(arguments.folder, arguments.out, _assignments(arguments), arguments.timeout)


def _assignments(arguments: Namespace) -> list[masters.Assignment]:
    folder = masters.masters_folder(arguments.assignments)
    print(f"Reading the masters in {folder}", flush=True)
    return masters.read_assignments(folder)
