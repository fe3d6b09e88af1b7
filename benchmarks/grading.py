"""`replicate grade` on a class, and on ten times that class: the time and the peak memory."""

import base64
import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import nbformat
import psutil

COMMAND = [sys.executable, "-c", "import replicate.cli as c; raise SystemExit(c.main())"]


def write_export(path: Path, solution: Path, students: int) -> None:
    """Each notebook is right, and holds half a megabyte of figures."""
    with ZipFile(path, "w") as archive:
        for student in range(students):
            notebook = nbformat.read(solution, 4)
            for cell in notebook.cells:
                if cell.source.startswith("# Experiment"):
                    picture = {"image/png": base64.b64encode(os.urandom(250_000)).decode()}
                    cell.outputs = [nbformat.v4.new_output("display_data", picture)]
            archive.writestr(f"roe_{student}_{student}_springs.ipynb", nbformat.writes(notebook))


def timed(export: Path) -> tuple[float, float, float]:
    """Seconds, and the most MB of the command itself and of it with its kernels."""
    arguments = ["grade", str(export), "--out", str(export.with_suffix(".csv"))]
    start, own, together = time.perf_counter(), 0, 0
    process = psutil.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            sizes = [p.memory_info().rss for p in (process, *process.children(recursive=True))]
            own, together = max(own, sizes[0]), max(together, sum(sizes))
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit("grading failed")
    return time.perf_counter() - start, own / 1e6, together / 1e6


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("students", type=int, nargs="?", default=10, help="in the small class")
    small = parser.parse_args().students
    with TemporaryDirectory() as scratch:
        subprocess.run([*COMMAND, "assign", "--out", scratch], check=True, capture_output=True)
        found = []
        for students in (small, 10 * small):
            export = Path(scratch, f"{students}.zip")
            write_export(export, Path(scratch, "solutions/springs.ipynb"), students)
            found.append(timed(export))
            print(
                "{} students: {:.0f} s, {:.0f} MB, {:.0f} MB with kernels".format(
                    students, *found[-1]
                )
            )
    ratios = (large / few for few, large in zip(*found, strict=True))
    print("Ratios: time {:.1f} (at most 11), memory {:.2f}, with kernels {:.2f}".format(*ratios))
