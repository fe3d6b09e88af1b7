"""Marking a class, and writing its gradebook and feedback."""

import re
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import joblib

from replicate.coursework.marking import Marks, mark
from replicate.coursework.masters import Assignment
from replicate.coursework.submissions import Submission, find_submissions
from replicate.estimators.readers.tables import read_cells
from replicate.folders import replacing
from replicate.spreadsheets import write_rows

MOST_AT_ONCE = 4


def grade(source: Path, out: Path, assignments: list[Assignment], seconds: float) -> None:
    feedback = out.with_name(f"{out.stem}-feedback")
    _check_replaceable(out, feedback, assignments)
    submissions, others = find_submissions(source, feedback)
    if others:
        print(f"Left out {len(others)} file(s) that are not notebooks, such as {others[0]!r}")
    with replacing(out) as draft:
        everyone = _mark_all(submissions, assignments, seconds)
        names = _feedback_names(everyone)
        for marks, name in zip(everyone, names, strict=True):
            with replacing(feedback / name) as letter:
                letter.write_text(feedback_text(marks), "utf-8", errors="backslashreplace")
        write_rows(draft, gradebook_rows(everyone, [f"{feedback.name}/{n}" for n in names]))
    print(f"The gradebook is {out}, and the feedback is in {feedback}")


def gradebook_rows(everyone: list[Marks], feedback: list[str]) -> list[list[object]]:
    present = {marks.assignment.name: marks.assignment for marks in everyone if marks.assignment}
    columns = [(name, q) for name in sorted(present) for q in present[name].questions]
    header = ["file", "score", "possible", "assignment", "problems", "feedback"]
    rows: list[list[object]] = [[*header, *(f"{name}.{question}" for name, question in columns)]]
    for marks, letter in zip(everyone, feedback, strict=True):
        own = marks.assignment.name if marks.assignment else ""
        scores = {(own, question): f"{checks.score:g}" for question, checks in marks.checks.items()}
        totals = (f"{marks.score:g}", f"{marks.possible:g}")
        problems = " ".join("; ".join(marks.problems).split())[:2000]
        by_question = (scores.get(column, "") for column in columns)
        rows.append([marks.file, *totals, own, problems, letter, *by_question])
    return rows


def feedback_text(marks: Marks) -> str:
    lines = [marks.file, f"Autograded: {marks.score:g} of {marks.possible:g} points", ""]
    lines += [f"Problem: {problem}" for problem in marks.problems] + [""] * bool(marks.problems)
    for question in marks.assignment.questions if marks.assignment else []:
        if (checks := marks.checks.get(question)) is None:
            lines.append(f"{question}: a written answer, which your instructor marks")
            continue
        lines.append(f"{question}: {checks.score:g} of {checks.possible:g}")
        for result in checks.test_case_results:
            if not result.passed:  # the cause alone, without the check's own source
                cause = re.search(r"^\w+(?:Error|Exception): .*|\Z", result.message, re.MULTILINE)
                text = cause[0].removeprefix("AssertionError: ") if cause else ""
                points = result.test_case.points
                lines.append(
                    f"  {f'-{points:g}' if points else 'hint'}: {text or 'a check failed'}"
                )
    return "\n".join(lines) + "\n"


def _mark_all(
    submissions: list[Submission], assignments: list[Assignment], seconds: float
) -> list[Marks]:
    pool = ThreadPoolExecutor(min(joblib.cpu_count(), MOST_AT_ONCE))
    try:
        jobs = [pool.submit(mark, submission, assignments, seconds) for submission in submissions]
        for done, job in enumerate(as_completed(jobs), 1):
            marks = job.result()
            note = f" ({len(marks.problems)} problem(s))" if marks.problems else ""
            points = f"{marks.score:g} of {marks.possible:g}"
            print(f"[{done}/{len(jobs)}] {marks.file!r}: {points}{note}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return [job.result() for job in jobs]


def _feedback_names(everyone: list[Marks]) -> list[str]:
    """A plain file name for each, which differs from the others in any letter case."""
    names: dict[str, str] = {}
    for marks in everyone:
        stem = re.sub(r"[^\w-]+", "_", marks.file.removesuffix(".ipynb"))[:60].strip("_-") or "file"
        name, copy = stem, 1
        while name.casefold() in names:
            name = f"{stem}-{(copy := copy + 1)}"
        names[name.casefold()] = f"{name}.txt"
    return list(names.values())


def _check_replaceable(out: Path, feedback: Path, assignments: list[Assignment]) -> None:
    """Marks that an instructor has typed into an earlier gradebook must not be lost."""
    if out.is_dir() or out.suffix.lower() in (".ipynb", ".zip"):
        raise ValueError(f"{out} cannot be the gradebook: give --out a name that ends in .csv")
    if feedback.is_file():
        raise ValueError(f"{feedback} is a file, where the folder of feedback would go")
    if not out.exists() or out.stat().st_size == 0:
        return
    written = {f"{a.name}.{q}" for a in assignments for q in a.questions if q not in a.autograded}
    cells = read_cells(out)[0]
    if any(cells[c].iloc[0] in written and any(cells[c].iloc[1:]) for c in cells):
        raise ValueError(f"{out} holds marks for written answers: give --out another name")
