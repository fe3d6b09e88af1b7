"""A notebook's cells in a kernel. otter's own runner loses every mark to one endless cell, so the
cells run here under limits, and otter then runs the master's checks on what they defined.
"""

import ast
import re
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from IPython.core.inputtransformer2 import TransformerManager

from replicate.coursework.kernel import STARTUP_SECONDS, Kernel, Reply, Stopped
from replicate.coursework.notebooks import Cell

CELLS_IN_ALL = 3  # times the limit of one cell; after that, cells give only their definitions
RESULT = "application/vnd.replicate.result+json"
INSTALLER = r"(?:pip3?|conda|mamba|micromamba|uv|apt|apt-get)\b"
DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
# The student's own `grader` does nothing here. The slow imports are not charged to any cell.
PRELUDE = """\
__import__("torch")
__import__("otter").Notebook = lambda *a, **k: __import__("unittest.mock").mock.MagicMock()
"""
CHECK = """\
from otter.nbmeta_config import NBMetadataConfig
from otter.test_files import create_test_file

checks = create_test_file("master.ipynb", NBMetadataConfig(config), "question")
checks.run(answers)
result = [(bool(each.passed), each.message[-2000:]) for each in checks.test_case_results]
"""


def without_installs(code: str) -> str:
    """A student's ``%pip install`` must not change the instructor's environment."""
    if re.match(rf"\s*%%(bash|sh|script|system|sx|cmd)\b.*\b{INSTALLER}", code, re.DOTALL):
        return ""
    command = rf"(?:\w+ *= *)?[%!].*\b{INSTALLER}|{INSTALLER} +(?:un)?install\b"
    return re.sub(rf"(?m)^([ \t]*)(?:{command})(?:.*\\\n)*.*", r"\1pass", code)


def statements(code: str) -> list[ast.stmt]:
    try:
        return ast.parse(TransformerManager().transform_cell(code)).body
    except (SyntaxError, ValueError, RuntimeError, MemoryError):
        return []


def one_by_one(chosen: Sequence[ast.stmt]) -> str:
    """Code in which a statement that raises does not stop the next."""
    handler = ast.ExceptHandler(ast.Name("Exception"), None, [ast.Pass()])
    kept = [node for node in chosen if getattr(node, "module", "") != "__future__"]
    return "\n".join(ast.unparse(ast.Try([node], [handler], [], [])) for node in kept)


def definitions_in(code: str) -> list[ast.stmt]:
    """A cell's imports, functions and classes, without whatever else it does."""
    return [node for node in statements(code) if isinstance(node, DEFINITIONS)]


def bound_by(node: Any) -> set[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).split(".")[0] for alias in node.names}
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    return {name.id for name in getattr(node, "targets", []) if isinstance(name, ast.Name)}


class Attempt:
    """After a stop, a new kernel repeats the cells that finished."""

    def __init__(self, seconds: float) -> None:
        self.folder, self.seconds = TemporaryDirectory(ignore_cleanup_errors=True), seconds
        self.kernel: Kernel | None = None
        self.finished: list[str] = []
        self.held_back: list[ast.stmt] = []  # experiments' definitions of names already in use
        self.spent = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._close_kernel()
        self.folder.cleanup()

    def run(self, code: str) -> Reply:
        try:
            if self.kernel is None:
                self.kernel = Kernel(Path(self.folder.name))
                self.kernel.run(PRELUDE, STARTUP_SECONDS)
                for earlier in self.finished:
                    self.kernel.run(earlier, 2 * self.seconds)
            start = time.monotonic()
            try:
                return self.kernel.run(code, self.seconds)
            finally:
                self.spent += time.monotonic() - start
        except Stopped:
            self._close_kernel()
            raise

    def run_cells(self, cells: Sequence[Cell]) -> list[str]:
        """Returns what went wrong."""
        problems, late, taken = list[str](), False, set[str]()
        for cell in cells:
            if not late and self.spent > CELLS_IN_ALL * self.seconds:
                problems.append(f"out of time: from cell {cell.number} on, only definitions ran")
                late = True
            code = without_installs(cell.code)
            definitions = definitions_in(code)
            if cell.is_experiment:
                self.held_back += [node for node in definitions if bound_by(node) & taken]
                definitions = [node for node in definitions if not bound_by(node) & taken]
            else:
                taken = taken.union(*map(bound_by, statements(code)))
            if self.spent <= 2 * CELLS_IN_ALL * self.seconds:
                whole = "" if cell.is_experiment or late else code
                faults = self.run_cell(whole, definitions)
                problems += [f"cell {cell.number} {fault}" for fault in faults]
        return list(dict.fromkeys(problems))

    def run_cell(self, code: str, definitions: Sequence[ast.stmt]) -> list[str]:
        """If it raises, its other statements still run. If it is stopped, its definitions do."""
        faults = []
        for attempt in (code, one_by_one(definitions)):
            try:
                if attempt and (error := self.run(attempt).error):
                    faults.append(f"raised {error[:200]}")
                    self.run(attempt := one_by_one(statements(attempt)))
            except Stopped as stop:
                faults.append(str(stop))
                continue
            if attempt or faults:
                self.finished.append(attempt)
                break
        return faults

    def evaluate(self, expression: str) -> Any:
        return self._result_of(f"result = {expression}")

    def check(self, source: object, ok_format: bool) -> list[tuple[bool, str]]:
        """Whether each of a question's checks passed, and its message."""
        config = {"tests": {"question": source}, "OK_FORMAT": ok_format}
        return self._result_of(f"config = {config!r}\n{CHECK}")

    def _result_of(self, code: str) -> Any:
        """Run code apart from the student's names, which it sees as ``answers``."""
        code += (
            f"\nfrom IPython.display import display\ndisplay({{{RESULT!r}: [result]}}, raw=True)"
        )
        reply = self.run(f"__import__('builtins').exec({code!r}, {{'answers': globals()}})")
        if reply.error or not reply.displayed or RESULT not in reply.displayed[-1]:
            raise Stopped(f"broke off: {(reply.error or 'no result')[:200]}")
        return reply.displayed[-1][RESULT][0]

    def _close_kernel(self) -> None:
        if self.kernel is not None:
            self.kernel.close()
            self.kernel = None
