"""Install as a notebook on Colab does, run a chapter and a handout, and see that nothing changed.

Run it with the packages of colab.txt, on a folder from `replicate assign --wheel`.
"""

import ast
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

ROOT, COURSE = Path(__file__).resolve().parents[1], Path(sys.argv[1]).resolve()
# What otter and a handout see of Colab: its shell's name, and a dialog that uploads the wheel.
COLAB = f"""
import pathlib, sys, types
(_chosen,) = pathlib.Path({str(COURSE / "student")!r}).glob("*.whl")
files = types.SimpleNamespace(upload=lambda: {{"library (1).whl": _chosen.read_bytes()}})
sys.modules["google"] = types.ModuleType("google")
sys.modules["google.colab"] = types.SimpleNamespace(files=files)
type(get_ipython()).__module__ = "google.colab._shell"
"""


def installed() -> set[str]:
    command = [sys.executable, "-m", "pip", "list", "--format=freeze"]
    return set(subprocess.check_output(command, text=True).split())


def execute(notebook: nbformat.NotebookNode, *first: str) -> str:
    """In an empty folder, since Colab has no copy of the notebook on its disk."""
    notebook.cells[:0] = map(nbformat.v4.new_code_cell, (COLAB, *first))
    with TemporaryDirectory() as folder:
        NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}}).execute()
    return str([cell.get("outputs") for cell in notebook.cells])


before = installed()
advice = (ROOT / "src/replicate/publishing/directives/repository.py").read_text()
packages = ast.literal_eval(re.search(r"ON_COLAB = (.*)", advice)[1])
for chapter in ("02_mnist", "06_stl10", "10_your_data"):
    notebook = nbformat.read(ROOT / f"notebooks/{chapter}.ipynb", 4)
    assert "image/png" in execute(notebook, f"%pip install --no-deps {ROOT} {packages}")
    print(chapter, "ran", flush=True)

subprocess.run([sys.executable, "-m", "pip", "uninstall", "--yes", "replicate-book"], check=True)
for path in sorted(COURSE.glob("student/*.ipynb")):
    answered = nbformat.read(COURSE / "solutions" / path.name, 4)
    answered.cells[0] = nbformat.read(path, 4).cells[0]
    checks = sum(cell.source.startswith("grader.check") for cell in answered.cells)
    outputs = execute(answered)
    assert outputs.count("All test cases passed") == checks and "File > Download" in outputs
    print(path.stem, "ran", flush=True)

after = installed()
print("Added:", *sorted(after - before))
sys.exit(f"Changed: {sorted(before - after)}" if before - after else 0)
