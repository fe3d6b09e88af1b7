"""Bringing new marks into a gradebook, without losing anything that was typed there."""

import re
from pathlib import Path, PurePosixPath

from replicate.coursework.gradebook import FORMAT, SEEN, Row, comment_column, number, seen
from replicate.coursework.students import students_of


def upgrade(row: Row, feedback: Path) -> None:
    """From format 1, which lacks the student. Its feedback says which marks were the grader's."""
    if row[SEEN] or not row["file"]:
        return
    (student,) = students_of(row["file"])
    row["student"], row["id"] = row["student"] or student.name, row["id"] or student.id
    row["late"] = row["late"] or "yes" * student.is_late
    letter = feedback / PurePosixPath(row["feedback"]).name
    text = letter.read_text("utf-8", errors="replace") if letter.is_file() else ""
    given = dict(re.findall(r"(?m)^(\S+): (\S+) of \S+(?: points)?$", text))
    given["_score"] = given.pop("Autograded", "")
    row[SEEN] = as_seen(given | {"_format": "1"})


def is_same_work(old: Row, new: Row) -> bool:
    """A platform's student has one row for each assignment. Any other row is a file's."""
    if old["assignment"] != new["assignment"] and old["assignment"]:
        return False
    if old["id"] and new["id"] and old["id"] == new["id"] and old["assignment"]:
        return _name_in_path(old) == _name_in_path(new)
    return (old["file"] == new["file"] and old["id"] in ("", new["id"])) or _is_renamed(old, new)


def _name_in_path(row: Row) -> str:
    """Files that only look like Canvas's, such as ann_2026_1_a and bob_2026_1_a, share an id."""
    return students_of(row["file"])[0].name if row["id"].startswith("canvas") else ""


def _is_renamed(old: Row, new: Row) -> bool:
    """Format 1 named an export with one notebook by its zip. An export may come unpacked, too."""
    if seen(old).get("_format") == "1" and old["file"] == new["file"].split("/")[0]:
        return True
    return not old["id"] and bool(new["id"]) and old["file"].endswith(f"/{new['file']}")


def merged(old: Row, new: Row, written: list[str]) -> None:
    """Update ``old``. A typed mark stays, and is listed under recheck if its ground has changed."""
    name, before, now = new["assignment"], seen(old), seen(new)
    autograded = [q for q in now if q not in (*written, "_format", "_score", "_code")]
    marks = {q: number(old[f"{name}.{q}"]) for q in autograded}
    if not before.get("_score") and sum(m or 0 for m in marks.values()) == number(old["score"]):
        before |= {q: old[f"{name}.{q}"] for q in autograded} | {"_score": old["score"]}

    def is_typed(column: str, key: str) -> bool:
        return bool(old[column]) and number(old[column]) != number(before.get(key, ""))

    def has_changed(key: str) -> bool:
        return before[key] != now[key] if key in before else old["file"] != new["file"]

    recheck = old["recheck"].split()
    score_is_typed = is_typed("score", "_score") and number(old["score"]) != sum(
        mark or 0 for mark in marks.values()
    )
    for question in autograded:
        if not is_typed(column := f"{name}.{question}", question):
            old[column] = new[column]
        elif has_changed("_code") or number(before.get(question, "")) != number(now[question]):
            recheck.append(question)
    for question in written:
        if (old[f"{name}.{question}"] or old[comment_column(name, question)]) and has_changed(
            question
        ):
            recheck.append(question)
    if not score_is_typed:
        old["score"] = f"{sum(number(old[f'{name}.{q}']) or 0 for q in autograded):g}"
        now["_score"] = old["score"]
    elif has_changed("_code") or number(before.get("_score", "")) != number(now["_score"]):
        recheck.append("score")
    replaced = [f"it replaces {old['file']}"] * (_last(old["file"]) != _last(new["file"]))
    old["problems"] = "; ".join(filter(None, [*replaced, new["problems"]]))
    old["recheck"] = " ".join(dict.fromkeys(recheck))
    old |= {column: new[column] for column in ("file", "possible", "assignment", "late")}
    old[SEEN] = as_seen(now)
    if new["id"] and not old["id"]:
        old["student"], old["id"] = new["student"], new["id"]


def _last(path: str) -> str:
    return PurePosixPath(path).name


def as_seen(values: dict[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in ({"_format": FORMAT} | values).items())
