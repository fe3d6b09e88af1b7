"""A student's feedback: first from the grader alone, and later with the instructor's marks."""

import re

from replicate.coursework.gradebook import Row, comment_column, number
from replicate.coursework.marking import Marks
from replicate.coursework.masters import Assignment


def first_letter(file: str, assignment: Assignment | None, marks: Marks) -> str:
    lines = [file, f"Autograded: {marks.score:g} of {marks.possible:g} points", ""]
    lines += [f"Problem: {problem}" for problem in marks.problems] + [""] * bool(marks.problems)
    for question in assignment.questions if assignment else []:
        if (mark := marks.questions.get(question)) is None:
            lines.append(f"{question}: a written answer, which your instructor marks")
        else:
            lines.append(f"{question}: {mark.score:g} of {mark.possible:g}")
            lines += [f"  {remark}" for remark in mark.remarks]
    return "\n".join(lines) + "\n"


def final_letter(first: str, row: Row, assignment: Assignment, total: str) -> str:
    """With the marks as the gradebook has them now, and the first letter's remarks."""
    lines = [f"{row['student']}, {assignment.name}: {total}", ""]
    problems = re.findall(r"(?m)^Problem: .*", first)
    lines += problems + [""] * bool(problems)
    for question in assignment.questions:
        given, most = number(row[f"{assignment.name}.{question}"]) or 0, assignment.points[question]
        lines.append(f"{question}: {given:g} of {most:g}")
        if same := re.search(rf"(?m)^{re.escape(lines[-1])}\n((?:  .*\n)*)", first):
            lines += same[1].splitlines()
        comment = row[comment_column(assignment.name, question)]
        lines += [f"  {line}" for line in comment.splitlines()]
    return "\n".join(lines) + "\n"
