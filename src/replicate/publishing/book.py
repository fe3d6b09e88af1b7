"""Building HTML from notebooks that have already been executed."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from replicate.claims.elsewhere import read_elsewhere
from replicate.errors import InputError
from replicate.publishing.outputs_hash import overwritten_chapters
from replicate.records import read_records
from replicate.runs.chapters import chapters, own_chapters
from replicate.runs.editions import Edition, build_folder, copy_sources, last_run, published


def build_book(profile: str | None = None) -> Path:
    """Build the published edition, or the last run of a profile, and return its front page.

    A chapter that the run left out keeps its published form. A warning fails the build.
    """
    output = build_folder() if profile is None else last_run(profile).root
    # Read the records here, so that a damaged one gets its own message and not Sphinx's.
    read_records(published().results)
    read_elsewhere(published())
    executed = [] if profile is None else _executed_chapters(profile)
    as_published = [chapter for chapter in chapters() if chapter not in executed]
    overwritten = overwritten_chapters(published(), as_published)
    if overwritten:
        raise InputError(next(iter(overwritten.values())))
    with TemporaryDirectory() as scratch:
        copy = Edition(Path(scratch))
        copy_sources(published().root, copy.root)
        _list_own_chapters(copy.root / "_toc.yml")
        if profile is not None:
            _copy_chapters(executed, last_run(profile), copy)
        _run_jupyter_book(copy.root, output / "build.log")
        shutil.rmtree(output / "html", ignore_errors=True)
        shutil.move(copy.root / "_build" / "html", output / "html")
    return output / "html" / "index.html"


def _run_jupyter_book(folder: Path, log: Path) -> None:
    program = "from jupyter_book.cli.main import main; main()"
    command = [sys.executable, "-c", program, "build", str(folder), "-W", "-n", "--keep-going"]
    finished = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(finished.stdout)
    if finished.returncode != 0:
        text = finished.stdout.decode(errors="replace").replace(f"{folder}/", "")
        raise InputError(f"the book did not build: {_first_complaint(text)} (see {log})")


def _first_complaint(log: str) -> str:
    uncoloured = re.sub(r"\x1b\[[\d;]*m", "", log)
    line = re.search(r".*(WARNING|ERROR|Error)\b.*", uncoloured)
    return line[0] if line else ""


def _list_own_chapters(toc: Path) -> None:
    """Add a reader's chapters after the numbered ones, unless the contents place them already."""
    text = toc.read_text("utf-8")
    files = [f"notebooks/{notebook}" for notebook in own_chapters().values()]
    unlisted = [{"file": file} for file in files if not re.search(rf"{file}\b", text)]
    if not unlisted:
        return
    contents = yaml.safe_load(text)
    numbered = [part for part in contents["parts"] if part.get("numbered")]
    added = {"caption": "Added", "numbered": 1, "chapters": unlisted}
    place = contents["parts"].index(numbered[-1]) + 1 if numbered else 0
    contents["parts"].insert(place, added)
    toc.write_text(yaml.safe_dump(contents), "utf-8")


def _executed_chapters(profile: str) -> list[str]:
    run = last_run(profile)
    executed = [chapter for chapter in chapters() if run.notebook(chapter).exists()]
    if not executed:
        raise InputError(f"no run to build: start with `replicate run --profile {profile}`")
    return executed


def _copy_chapters(executed: list[str], run: Edition, book: Edition) -> None:
    """Put the run's notebooks and records in the place of the book's."""
    book.results.mkdir(exist_ok=True)
    for chapter in executed:
        shutil.copyfile(run.notebook(chapter), book.notebook(chapter))
        shutil.copyfile(run.record(chapter), book.record(chapter))
    for chapter in chapters():
        for path in run.part_records(chapter):
            shutil.copyfile(path, book.results / path.name)
