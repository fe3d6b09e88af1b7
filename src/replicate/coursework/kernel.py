"""A Jupyter kernel with limits on time, memory and output. It guards against accidents only."""

import os
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty
from subprocess import DEVNULL
from tempfile import mkdtemp
from typing import NamedTuple

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

MOST_MEMORY = 2 * 2**30
MOST_OUTPUT = 10_000_000  # characters, from one cell
STARTUP_SECONDS = 120


class Stopped(Exception):
    """The code passed a limit or ended the kernel, which cannot be used again."""


class Reply(NamedTuple):
    error: str | None
    displayed: list[dict]  # each display's data, by MIME type


class Kernel:
    def __init__(self, folder: Path) -> None:
        """Start in a new folder inside ``folder``, where no earlier kernel has left files."""
        sockets = {} if os.name == "nt" else {"transport": "ipc", "ip": str(folder / "socket")}
        this_python = KernelSpecManager(kernel_dirs=[])  # and not a kernel that the user installed
        self.manager = KernelManager(kernel_spec_manager=this_python, **sockets)
        limits = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", "PIP_DRY_RUN": "1"}
        self.manager.start_kernel(
            cwd=mkdtemp(dir=folder),
            env=os.environ | limits,
            extra_arguments=["--HistoryManager.hist_file=:memory:"],
            stdout=DEVNULL,
            stderr=DEVNULL,
        )
        self.client = self.manager.client()
        self.client.start_channels(hb=False)
        self.client.wait_for_ready(STARTUP_SECONDS)

    def run(self, code: str, seconds: float) -> Reply:
        request = self.client.execute(code, allow_stdin=False, stop_on_error=False)
        deadline, printed, error, displayed = time.monotonic() + seconds, 0, None, []
        finished = False
        while not finished:
            with suppress(Empty):
                message = self.client.get_iopub_msg(timeout=0.1)
                kind, content = message["msg_type"], message["content"]
                printed += len(str(content))
                if message["parent_header"].get("msg_id") == request:
                    if kind == "error":
                        error = f"{content['ename']}: {content['evalue']}"
                    elif kind == "display_data":
                        displayed.append(content["data"])
                    finished = content.get("execution_state") == "idle"
            if not self.manager.is_alive():
                raise Stopped("ended the kernel")
            if printed > MOST_OUTPUT:
                raise Stopped(f"printed over {MOST_OUTPUT:,} characters")
            if self._memory() > MOST_MEMORY:
                raise Stopped(f"used over {MOST_MEMORY / 2**30:g} GiB of memory")
            if time.monotonic() > deadline:
                raise Stopped(f"timed out after {seconds:g} s")
        return Reply(error, displayed)

    def close(self) -> None:
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def _memory(self) -> int:
        try:
            return psutil.Process(self.manager.provisioner.pid).memory_info().rss  # type: ignore[union-attr]
        except psutil.NoSuchProcess:
            return 0
