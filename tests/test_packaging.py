"""The installed package, away from the checkout."""

import json
import os
import subprocess
import sys

import pytest

from replicate.claims import CLAIMS

pytestmark = pytest.mark.slow


def test_a_wheel_needs_no_clone(root, tmp_path):
    site = tmp_path / "site"
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*pip, "--target", site, root], check=True, capture_output=True)

    def run(*arguments, cwd=tmp_path):
        env = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    assert str(site) in run("-c", "import replicate.sources as s; print(s.packaged_book())")
    command = site / "bin" / "replicate"
    rows = json.loads(run(command, "claims", "--json"))
    assert len(rows) == len(CLAIMS)
    assert rows[0]["measured"]
    assert not any(row["stale"] for row in rows)
    run(command, "assign", "--out", "course")
    assert (tmp_path / "course/student/springs.ipynb").is_file()
    run(command, "new", "mine")
    run(command, "run", "springs", "-p", "steps=5", "-p", "ring_steps=200", cwd=tmp_path / "mine")
    run(command, "book", "--profile", "quick", cwd=tmp_path / "mine")
    assert (tmp_path / "mine/_build/quick/html/notebooks/01_springs.html").is_file()
    assert "--mirror" in run("data_scripts/fetch_norb.py", "--help", cwd=tmp_path / "mine")
