"""The peak memory of `replicate fit` on a large CSV, as a multiple of the file's size."""

import sys
import time
from argparse import ArgumentParser
from contextlib import suppress
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

COMMAND = [sys.executable, "-c", "import replicate.cli as c; raise SystemExit(c.main())"]

parser = ArgumentParser(description=__doc__)
parser.add_argument("megabytes", type=int, nargs="?", default=450)
parser.add_argument("--format", default="%.4f", help="of a number (default: %%.4f)")
parser.add_argument("--prior", default="order")
parser.add_argument("--columns", type=int, default=200)
chosen = parser.parse_args()
with TemporaryDirectory() as scratch:
    path, random = Path(scratch, "table.csv"), np.random.default_rng(0)
    np.savetxt(block := StringIO(), 9 * random.random((2000, chosen.columns)), chosen.format, ",")
    endings = [line.partition(",")[2] for line in block.getvalue().splitlines()]
    with path.open("w") as file:
        print("id", *(f"x{n}" for n in range(chosen.columns)), sep=",", file=file)
        for row in range(chosen.megabytes * 10**6 // (len(endings[0]) + 18)):
            print(f"s{row:07},{random.random():.5f},{endings[row % 2000]}", file=file)
    arguments = ["fit", "drlim", path, "--prior", chosen.prior, "--out", Path(scratch, "model")]
    process, peak, start = psutil.Popen([*COMMAND, *arguments]), 0, time.perf_counter()
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    size, seconds = path.stat().st_size, time.perf_counter() - start
    print(
        f"{size / 1e6:.0f} MB took {peak / 1e6:.0f} MB, {peak / size:.1f} times, in {seconds:.0f} s"
    )
    sys.exit(process.returncode)
