"""Python with another copy of the library, without the seconds that PyTorch takes to import."""

import multiprocessing
import os
import runpy
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
context.set_forkserver_preload(["torch._dynamo", "sklearn.linear_model", "pandas", "pydantic"])


def python(site, *arguments, cwd=".", status=0):
    """What ``python *arguments`` prints, with the folder ``site`` first on its path."""
    environment = os.environ | {"PYTHONPATH": str(site)}
    with TemporaryDirectory() as folder:
        outputs = [Path(folder, "out"), Path(folder, "err")]
        call = (list(map(str, arguments)), Path(cwd).resolve(), environment, outputs)
        process = context.Process(target=_run, args=call)
        process.start()
        process.join()
        assert process.exitcode == status, outputs[1].read_text()
        return outputs[0].read_text()


def _run(arguments, cwd, environment, outputs):
    assert "replicate" not in sys.modules
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ |= environment
    sys.path.insert(0, environment["PYTHONPATH"])
    first, *rest = arguments
    sys.argv = rest if first in ("-c", "-m") else arguments
    if first == "-c":
        exec(rest[0], {})
    elif first == "-m":
        runpy.run_module(rest[0], run_name="__main__")
    else:
        runpy.run_path(first, run_name="__main__")
