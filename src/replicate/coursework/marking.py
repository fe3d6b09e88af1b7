"""Marking one submission. otter's own runner loses every mark to one endless cell, so the cells
run here under limits, and otter then runs the master's checks on what they defined.
"""

import ast
import re
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from IPython.core.inputtransformer2 import TransformerManager
from otter.test_files import TestFile
from otter.test_files.abstract_test import TestCaseResult

from replicate.coursework.kernel import STARTUP_SECONDS, Kernel, Reply, Stopped
from replicate.coursework.masters import Assignment
from replicate.coursework.submissions import Cell, Submission

CELLS_IN_ALL = 3  # times the limit of one cell; after that, cells give only their definitions
RESULTS = "application/vnd.replicate.checks+json"
# The student's own `grader` does nothing here. The slow imports are not charged to any cell.
PRELUDE = """\
__import__("torch")
__import__("otter").Notebook = lambda *a, **k: __import__("unittest.mock").mock.MagicMock()
"""
CHECK = """\
from IPython.display import display
from otter.nbmeta_config import NBMetadataConfig
from otter.test_files import create_test_file

checks = create_test_file("master.ipynb", NBMetadataConfig(config), "question")
checks.run(answers)
results = [(bool(result.passed), result.message[-2000:]) for result in checks.test_case_results]
display({mime: results}, raw=True)
"""
MUST_FAIL = """\
from otter.test_files import test_case
name = "must fail"
@test_case()
def fail():
    assert False
"""


@dataclass
class Marks:
    file: str
    assignment: Assignment | None
    problems: list[str]
    checks: dict[str, TestFile] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return sum(checks.score for checks in self.checks.values())

    @property
    def possible(self) -> float:
        return sum(checks.possible for checks in self.checks.values())


def recognise(submission: Submission, assignments: list[Assignment]) -> Assignment | None:
    """By the functions that it defines and the checks that it calls, and then by its metadata."""

    def names(code: list[str]) -> set[str]:
        return set(re.findall(r'^def \w+|^grader\.check\("\w+"\)', "\n".join(code), re.MULTILINE))

    def evidence(assignment: Assignment) -> tuple[int, bool]:
        shared = own & names([cell.source for cell in assignment.handout.cells])
        return len(shared), submission.claimed == assignment.handout.metadata.otter.get(
            "assignment_name", assignment.name
        )

    own = names([cell.code for cell in submission.cells])
    best = max(assignments, key=evidence)
    return best if any(evidence(best)) else None


def mark(submission: Submission, assignments: list[Assignment], seconds: float) -> Marks:
    assignment = recognise(submission, assignments)
    marks = Marks(submission.file, assignment, list(submission.problems))
    if assignment is None:
        marks.problems = marks.problems or ["it is none of the assignments"]
        return marks
    marks.checks = {question: assignment.checks(question) for question in assignment.autograded}
    if not submission.cells:
        return marks
    given = "\n".join(cell.source for cell in assignment.handout.cells)
    handed_in = "\n".join(cell.code for cell in submission.cells)
    if lost := [n for n in re.findall(r"^def (\w+)", given, re.MULTILINE) if n not in handed_in]:
        marks.problems.append(f"it has lost the cells that define {', '.join(lost)}")
    try:
        with TemporaryDirectory() as folder, closing(_Attempt(Path(folder), seconds)) as attempt:
            marks.problems += attempt.run_cells(submission.cells)
            marks.problems += _run_checks(attempt, assignment, marks.checks)
    except Exception as error:  # whatever one notebook does, the rest of the class is graded
        marks.problems.append(f"grading broke off, so mark it by hand: {error!r:.200}")
    return marks


def definitions_in(code: str) -> str:
    """A cell's imports, functions and classes, without whatever else it does."""
    kept = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
    try:
        statements = ast.parse(TransformerManager().transform_cell(code)).body
        return "\n".join(ast.unparse(node) for node in statements if isinstance(node, kept))
    except (SyntaxError, ValueError, RuntimeError, MemoryError):
        return ""


class _Attempt:
    """A student's cells in a kernel. After a stop, a new kernel repeats the cells that finished."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self.folder, self.seconds = folder, seconds
        self.kernel: Kernel | None = None
        self.finished: list[str] = []
        self.spent = 0.0

    def run(self, code: str) -> Reply:
        try:
            if self.kernel is None:
                self.kernel = Kernel(self.folder)
                self.kernel.run(PRELUDE, STARTUP_SECONDS)
                for earlier in self.finished:
                    self.kernel.run(earlier, 2 * self.seconds)
            start = time.monotonic()
            try:
                return self.kernel.run(code, self.seconds)
            finally:
                self.spent += time.monotonic() - start
        except Stopped:
            self.close()
            raise

    def run_cells(self, cells: list[Cell]) -> list[str]:
        problems, late = [], False
        for cell in cells:
            if not late and self.spent > CELLS_IN_ALL * self.seconds:
                problems.append(f"out of time: from cell {cell.number} on, only definitions ran")
                late = True
            whole = [] if cell.is_experiment or late else [cell.code]
            for code in filter(None, dict.fromkeys([*whole, definitions_in(cell.code)])):
                if self.spent > 2 * CELLS_IN_ALL * self.seconds:
                    return problems
                try:
                    error = self.run(code).error
                except Stopped as stop:
                    problems.append(f"cell {cell.number} {stop}")
                    continue
                self.finished.append(code)
                if error is None:
                    break
                problems.append(f"cell {cell.number} raised {error[:200]}")
        return list(dict.fromkeys(problems))

    def check(self, source: object, ok_format: bool) -> list[tuple[bool, str]]:
        """Whether each of a question's checks passed, and its message."""
        config = {"tests": {"question": source}, "OK_FORMAT": ok_format}
        names = f"{{'config': {config!r}, 'mime': {RESULTS!r}, 'answers': globals()}}"
        reply = self.run(f"__import__('builtins').exec({CHECK!r}, {names})")
        if reply.error or not reply.displayed or RESULTS not in reply.displayed[-1]:
            raise Stopped(f"broke off: {(reply.error or 'no result')[:200]}")
        return reply.displayed[-1][RESULTS]

    def close(self) -> None:
        if self.kernel is not None:
            self.kernel.close()
            self.kernel = None


def _run_checks(attempt: _Attempt, assignment: Assignment, files: dict[str, TestFile]) -> list[str]:
    config, problems = assignment.solution.metadata.otter, []
    try:
        if all(passed for passed, _ in attempt.check(MUST_FAIL, ok_format=False)):
            return ["it changes otter so that every check passes, and earns nothing"]
    except Stopped as stop:
        problems.append(f"a trial check {stop}")
    for question, checks in files.items():
        try:
            results = attempt.check(config.tests[question], config.get("OK_FORMAT", True))
        except Stopped as stop:
            problems.append(f"checking {question} {stop}")
            continue
        checks.test_case_results = [
            TestCaseResult(case, message, passed)
            for case, (passed, message) in zip(checks.test_cases, results, strict=False)
        ]
    return problems
