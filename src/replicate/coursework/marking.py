"""The autograded marks of one notebook."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from otter.test_files.abstract_test import TestCaseResult

from replicate.coursework.attempts import Attempt
from replicate.coursework.kernel import Stopped
from replicate.coursework.masters import Assignment
from replicate.coursework.notebooks import Notebook, plain

MUST_FAIL = """\
from otter.test_files import test_case
name = "must fail"
@test_case()
def fail():
    assert False
"""


class Mark(NamedTuple):
    score: float
    possible: float
    remarks: list[str]  # for the student


@dataclass
class Marks:
    problems: list[str]
    questions: dict[str, Mark] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return sum(mark.score for mark in self.questions.values())

    @property
    def possible(self) -> float:
        return sum(mark.possible for mark in self.questions.values())


def recognise(notebook: Notebook, assignments: list[Assignment]) -> Assignment | None:
    """By the functions that it defines and the checks that it calls, and then by its metadata."""

    def names(code: list[str]) -> set[str]:
        return set(re.findall(r'^def \w+|^grader\.check\("\w+"\)', "\n".join(code), re.MULTILINE))

    def evidence(assignment: Assignment) -> tuple[int, bool]:
        shared = own & names([cell.source for cell in assignment.handout.cells])
        return len(shared), notebook.claimed == assignment.handout.metadata.otter.get(
            "assignment_name", assignment.name
        )

    own = names([cell.code for cell in notebook.cells])
    best = max(assignments, key=evidence)
    return best if any(evidence(best)) else None


def no_marks(assignment: Assignment, problems: list[str]) -> Marks:
    return Marks(
        list(problems), {q: Mark(0, assignment.points[q], []) for q in assignment.autograded}
    )


def mark(notebook: Notebook, assignment: Assignment, seconds: float) -> Marks:
    """``assignment`` must be ``solved``."""
    marks = no_marks(assignment, notebook.problems)
    if not notebook.cells:
        return marks
    try:
        with Attempt(seconds) as attempt:
            marks.problems += attempt.run_cells(notebook.cells)
            _run_checks(attempt, assignment, marks)
    except Exception as error:  # whatever one notebook does, the rest of the class is graded
        marks.problems.append(f"grading broke off, so mark it by hand: {error!r:.200}")
    lost = [question for question, each in marks.questions.items() if each.score < each.possible]
    if lost and _is_of_another_master(notebook, assignment, lost):
        marks.problems.append("its tasks differ from the master's: is --assignments the right one?")
    return marks


def _is_of_another_master(notebook: Notebook, assignment: Assignment, questions: list[str]) -> bool:
    """A handout without a version, as an earlier release wrote it, is known by its tasks' text."""
    if notebook.version is not None:
        return notebook.version != assignment.version
    text = plain("".join(cell.code for cell in notebook.all_cells if cell.is_text))
    prompts = (part for question in questions for part in assignment.questions[question].prompt)
    is_whole = bool(text) and not notebook.problems
    return is_whole and any(plain(part) not in text for part in prompts)


def _run_checks(attempt: Attempt, assignment: Assignment, marks: Marks) -> None:
    try:
        if all(passed for passed, _ in attempt.check(MUST_FAIL, ok_format=False)):
            marks.problems.append("it changes otter so that every check passes, and earns nothing")
            return
    except Stopped as stop:
        marks.problems.append(f"a trial check {stop}")
    needed = [name for question in assignment.autograded for name in assignment.needs(question)]
    missing = attempt.evaluate(f"[name for name in {needed!r} if name not in answers]")
    for question in assignment.autograded:
        marks.questions[question] = _checked(attempt, assignment, question, marks, missing)
    if attempt.held_back and marks.score < marks.possible:  # an answer may stand in an experiment
        attempt.run_cell("", attempt.held_back)
        for question, first in marks.questions.items():
            if first.score < first.possible:
                second = _checked(attempt, assignment, question, marks, missing)
                marks.questions[question] = max(first, second, key=lambda each: each.score)
    said = [p for p in marks.problems if not _is_about(missing, p)]
    marks.problems = list(dict.fromkeys([f"`{name}` is not defined" for name in missing] + said))


def _checked(
    attempt: Attempt, assignment: Assignment, question: str, marks: Marks, missing: list[str]
) -> Mark:
    checks, config = assignment.checks(question), assignment.solution.metadata.otter
    try:
        results = attempt.check(config.tests[question], config.get("OK_FORMAT", True))
    except Stopped as stop:
        marks.problems.append(f"checking {question} {stop}")
        return Mark(0, checks.possible, [])
    checks.test_case_results = [
        TestCaseResult(case, message, passed)
        for case, (passed, message) in zip(checks.test_cases, results, strict=False)
    ]
    remarks, is_absent = [], set(assignment.needs(question)) & set(missing)
    for result in checks.test_case_results:
        if not result.passed and not is_absent and not _is_about(missing, result.message):
            # The cause alone, without the check's own source.
            cause = re.search(r"^\w+(?:Error|Exception): .*", result.message, re.MULTILINE)
            text = cause[0].removeprefix("AssertionError: ") if cause else "a check failed"
            points = result.test_case.points
            remarks.append(f"{f'-{points:g}' if points else 'hint'}: {text}")
    return Mark(checks.score, checks.possible, remarks)


def _is_about(missing: list[str], message: str) -> bool:
    return any(f"name '{name}' is not defined" in message for name in missing)
