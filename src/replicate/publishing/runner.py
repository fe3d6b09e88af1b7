"""Running chapters into ``_build``, and publishing them."""

import base64
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from replicate.claims import check_claims
from replicate.errors import InputError
from replicate.folders import atomic_write, own_book
from replicate.publishing.execution import execute
from replicate.publishing.model_export import export_models
from replicate.publishing.notebook_file import read_notebook, write_notebook
from replicate.publishing.outputs_hash import store_outputs_hash
from replicate.records import read_record, write_record
from replicate.runs.chapters import chapters as book_chapters
from replicate.runs.editions import Edition, last_run, published
from replicate.runs.lifecycle import open_run, record_run
from replicate.runs.out_of_memory import is_out_of_memory, out_of_memory_advice
from replicate.runs.parts import chapter_of
from replicate.runs.signature import cache_signatures
from replicate.runs.staleness import staleness
from replicate.runs.workers import side_by_side, worker_count

CALL_OF_START = re.compile(r"""^\w+ = start\(\s*["'](\w+)["']""", re.MULTILINE)


def run_chapters(
    names: Sequence[str],
    profile: str,
    device: str,
    *,
    resume: bool = False,
    publish: bool = False,
    keep_record: bool = False,
    changes: Mapping[str, str] | None = None,
) -> Edition:
    """Run chapters, and parts such as "mnist.even", into ``_build/PROFILE``.

    A named part is published as soon as it is measured, since its chapter's notebook shows it.
    Chapters are published only once all of them have succeeded.
    """
    if publish:
        _check_publishable(profile, changes)
    for name in names:  # so that a mistake shows before anything trains
        open_run(name, profile, device, resume, changes)
        _check_notebook(chapter_of(name))
        check_claims(name)
        if keep_record:
            _check_keepable(name, profile)
    print(f"Running on the {profile} profile: {', '.join(names)}", flush=True)
    parameters = {"profile": profile, "device": device, "resume": resume, "changes": changes or {}}

    measured = [] if keep_record else list(names)
    cache_signatures((name, profile) for name in measured)  # an error comes up again in the run
    for name in measured:
        if name != chapter_of(name):
            _run_named_part(name, parameters, publish)

    chapters = _notebooks_to_execute(names, shows_parts=publish or keep_record)
    outputs = last_run(profile)
    calls = {
        chapter: (chapter, parameters, chapter not in measured, published(), outputs)
        for chapter in chapters
    }
    # Quick chapters are too small to use a second core, so they get one each.
    workers = worker_count(len(chapters)) if profile == "quick" else 1
    for chapter, seconds in side_by_side(run_chapter, calls, workers):
        print(f"{chapter}: done in {seconds:.0f} s", flush=True)
    if not publish:
        return outputs
    _publish(chapters, profile, device, trained=measured)
    return published()


def _run_named_part(name: str, parameters: Mapping[str, Any], publish: bool) -> None:
    """Measure a part, which needs no notebook, and write its record."""
    try:
        record = record_run(open_run(name, **parameters))
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(type(error).__name__, str(error)):
            raise InputError(out_of_memory_advice(name)) from error
        raise
    write_record(record, last_run(record.profile).record(name))
    if publish:
        export_models(name, record.profile, parameters["device"], published())
        write_record(record, published().record(name))
    print(f"{name}: done in {record.seconds:.0f} s", flush=True)


def _notebooks_to_execute(names: Sequence[str], shows_parts: bool) -> list[str]:
    """Return the chapters among the names and, with ``shows_parts``, the parts' published ones."""
    chapters = []
    for name in names:
        chapter = chapter_of(name)
        if name == chapter or (shows_parts and published().record(chapter).exists()):
            chapters.append(chapter)
    return list(dict.fromkeys(chapters))


def _check_notebook(chapter: str) -> None:
    """Refuse a damaged notebook, or a copy that would save its original's record as its own."""
    path = published().notebook(chapter)
    code = [cell.source for cell in read_notebook(path).cells if cell.cell_type == "code"]
    opened = CALL_OF_START.findall("\n".join(code))
    if opened and chapter not in opened and opened[0] in book_chapters():
        raise InputError(
            f"{path.name} opens the run of {opened[0]}: write {chapter!r} in its call of start"
        )


def _check_publishable(profile: str, changes: Mapping[str, str] | None) -> None:
    if profile == "quick":
        raise InputError("the quick profile is never published: add --profile cpu")
    if changes:
        raise InputError("only a profile's own settings are published: drop --parameter")
    if own_book() is None:
        raise InputError("there is no book here to publish to: make one with `replicate new DIR`")


def _check_keepable(chapter: str, profile: str) -> None:
    path = published().record(chapter)
    if not path.exists():
        raise InputError(f"{chapter} has no published record to keep: drop --keep-record")
    record = read_record(path)
    reason = staleness(record) if record.profile == profile else f"it is of {record.profile}"
    if reason:
        raise InputError(f"cannot keep the record of {chapter} for the {profile} profile: {reason}")


def run_chapter(
    chapter: str, parameters: dict[str, Any], keep_record: bool, source: Edition, outputs: Edition
) -> float:
    """Execute one chapter of ``source`` into ``outputs``, and return the seconds that it took."""
    start = time.perf_counter()
    with TemporaryDirectory() as scratch:
        draft = Edition(Path(scratch))
        record = source.record(chapter) if keep_record else draft.record(chapter)
        parameters = parameters | {"record_path": None if keep_record else str(record)}
        notebook = draft.notebook(chapter)
        failed = outputs.root / f"failed-{notebook.name}"
        try:
            execute(source.notebook(chapter), notebook, parameters, failed)
        except MemoryError as error:
            raise InputError(out_of_memory_advice(chapter)) from error
        if not record.exists():
            raise InputError(
                f"{notebook.name} wrote no record: end it with `finish(run, record_path)`"
            )
        executed = read_notebook(notebook)
        store_outputs_hash(executed, read_record(record), source)
        write_notebook(executed, notebook)
        if keep_record:
            outputs.results.mkdir(parents=True, exist_ok=True)
            outputs.kept_marker(chapter).touch()
        _copy_together({outputs.notebook(chapter): notebook, outputs.record(chapter): record})
        if not keep_record:
            outputs.kept_marker(chapter).unlink(missing_ok=True)
    return time.perf_counter() - start


def _publish(chapters: Sequence[str], profile: str, device: str, trained: Sequence[str]) -> None:
    """Replace the published notebooks, records, models and cover by the last run's."""
    run = last_run(profile)
    book = published()
    sources = {}
    with TemporaryDirectory() as scratch:
        exported = Edition(Path(scratch))
        for chapter in chapters:
            sources[book.notebook(chapter)] = run.notebook(chapter)
            sources[book.record(chapter)] = run.record(chapter)
            if chapter in trained:
                export_models(chapter, profile, device, exported)
            for name, path in exported.models(chapter).items():
                sources[book.model(chapter, name)] = path
        _copy_together(sources)
    export_cover(chapters, book)


def _copy_together(sources: Mapping[Path, Path]) -> None:
    """Copy to each target its source. Every copy is whole before the first replaces anything."""
    with ExitStack() as renames:
        for target, source in sources.items():
            draft = renames.enter_context(atomic_write(target))
            shutil.copyfile(source, draft)


def export_cover(chapters: Sequence[str], edition: Edition) -> None:
    """Save the picture of the cell tagged ``cover``, for the front page and the README."""
    for chapter in chapters:
        for cell in read_notebook(edition.notebook(chapter)).cells:
            if "cover" in cell.metadata.get("tags", []):
                picture = base64.b64decode(cell.outputs[-1].data["image/png"])
                with atomic_write(edition.cover) as draft:
                    draft.write_bytes(picture)
