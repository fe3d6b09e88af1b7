"""What every chapter's notebook needs: its run, real source code, tables and verdicts."""

import ast
import inspect
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from IPython import get_ipython
from IPython.display import Markdown, display
from matplotlib.figure import Figure
from safetensors.torch import load_file
from tabulate import tabulate
from torch import nn

from replicate.claims import check_claims
from replicate.claims.reports import as_markdown, seed_count
from replicate.claims.verdicts import judge_chapter
from replicate.errors import InputError
from replicate.plots.style import as_png, use_style
from replicate.records import Record, read_record, write_record
from replicate.runs.chapters import experiment, is_in_library
from replicate.runs.editions import published
from replicate.runs.lifecycle import open_run, record_run
from replicate.runs.run import Run
from replicate.runs.settings import named

__all__ = [
    "finish",
    "model_file",
    "quote",
    "say",
    "show_source",
    "show_table",
    "show_verdicts",
    "start",
]

PARAMETERS = ("profile", "device", "resume", "changes", "record_path")
LISTED = "source_of"  # in a listing's metadata, for `replicate refresh`


def start(chapter: str, profile: str, device: str, resume: bool, changes: Mapping[str, Any]) -> Run:
    """Open the chapter's run, and tell the reader what it runs on.

    The run has ``settings``, ``data`` by each data set's name, and ``device``. A wrong setting,
    or a wrong name in one of your claims, is refused here, before anything trains.
    """
    shell = get_ipython()
    if shell is not None:
        _check_injected(shell.user_ns.get("In", []))
        shell.display_formatter.formatters["image/png"].for_type(Figure, as_png)
    use_style()
    run = open_run(chapter, profile, device, resume, changes)
    check_claims(run.name)
    data = ", ".join(f"{name} ({dataset.origin})" for name, dataset in run.data.items())
    notice = f"Profile `{profile}`, device `{run.device.type}`. Data: {data or 'built in'}."
    if profile == "quick":
        notice += (
            " **This is a quick run, with toys for the real data and short trainings.** It judges"
            " no claim, and its figures are rougher than those that the text describes."
        )
    if changes:
        notice += f" **Changed settings:** {', '.join(changes)}."
    display(Markdown(f"> {notice}"))
    return run


def finish(run: Run, record_path: str | None, *, notice: bool = True) -> Record:
    """Return the record of all the chapter's seeds.

    In a chapter of your own, it also offers each measurement's mean to the prose, by ``quote``.

    Args:
        run: What ``start`` returned.
        record_path: Where to save a new record, for which every seed is trained. ``replicate run``
            sets it. With None, a published chapter gives its published record and trains nothing,
            and any other trains every seed. On ``quick``, one of the book's own chapters saves the
            new record and returns the published one, which is the one that its text explains.
        notice: Whether to tell the reader which run the record is of.
    """
    if record_path:
        write_record(record_run(run), Path(record_path))
    if _shows_published(run, record_path):
        record = read_record(published().record(run.chapter))
    elif record_path:
        record = read_record(Path(record_path))
    else:
        record = record_run(run)
    if notice:
        seeds = seed_count(record)
        source = "library" if is_in_library(run.chapter) else "module"
        say(
            "> **Your edits above do not reach this part,** and you can stop here. It shows the "
            f"{source}'s run on the `{record.profile}` profile, with {seeds}."
        )
    if not is_in_library(run.chapter):  # the book's own use `say`, and need no hidden outputs
        quote(**{name: record.mean(name) for name in record.names})
    return record


def evidence_maps(run: Run, record_path: str | None) -> dict[str, nn.Module]:
    """Return the first seed's DrLIM networks, from the run whose record ``finish`` gives."""
    if not _shows_published(run, record_path):
        return experiment(run.chapter).trained_maps(run)
    record = read_record(published().record(run.chapter))
    build_network = named("network", record.settings["network"])
    networks = {}
    for name, path in published().models(run.chapter).items():
        networks[name] = build_network()
        networks[name].load_state_dict(load_file(path))
    return networks


def _shows_published(run: Run, record_path: str | None) -> bool:
    if not published().record(run.chapter).exists():
        return False
    return not record_path or (run.profile == "quick" and is_in_library(run.chapter))


def published_part(name: str) -> Record:
    """Return the published record of a chapter's named part, such as "mnist.even"."""
    path = published().record(name)
    if not path.exists():
        raise InputError(f"{name} is not published: `replicate run {name} --profile cpu --publish`")
    return read_record(path)


def model_file(chapter: str, name: str) -> Path:
    """Return the path of a model that comes with the book, for ``replicate.load_model``."""
    path = published().model(chapter, name)
    if not path.is_file():
        known = ", ".join(sorted(other.stem for other in path.parent.glob("*.safetensors")))
        raise InputError(f"the book has no model {chapter}-{name}: it has {known or 'none'}")
    return path


def say(text: str) -> None:
    """Show prose that holds numbers from the run. Every notebook viewer can display it."""
    display(Markdown(text.strip()))


def quote(**numbers: float) -> None:
    """Make numbers available to the prose, as ``{glue:text}`name:.2f```."""
    if find_spec("myst_nb") is None:  # as on Colab, where no book is built
        return
    from myst_nb import glue

    for name, number in numbers.items():
        glue(name, float(number), display=False)


def show_interactive(picture: Figure, scenes: str) -> None:
    """Show the picture. The book's pages put these scenes, with their controls, in its place."""
    display(picture, metadata={"interactive": scenes})


def show_source(*definitions: Any) -> None:
    """Show the source of functions or classes: the code that really runs."""
    names = [_importable_name(definition) for definition in definitions]
    metadata = {LISTED: names} if all(names) else {}
    display(Markdown(listing(*definitions)), metadata=metadata)


def _importable_name(definition: Any) -> str | None:
    """Return "module:name", or None for what a cell or a function defines."""
    if inspect.ismodule(definition):
        return definition.__name__
    if definition.__module__ == "__main__" or "<" in definition.__qualname__:
        return None
    return f"{definition.__module__}:{definition.__qualname__}"


def listing(*definitions: Any) -> str:
    """Return the definitions' source as a Markdown code block."""
    source = "\n\n".join(inspect.getsource(definition) for definition in definitions)
    return f"````python\n{source}````"


def show_table(headers: Sequence[str], rows: Sequence[Sequence[Any]], digits: str = ".3f") -> None:
    """Show a table, with its floats in the format ``digits``."""

    def as_text(cell: Any) -> Any:
        return format(cell, digits) if isinstance(cell, float) else cell

    text = [list(map(as_text, row)) for row in rows]
    display(Markdown(tabulate(text, headers, "github", disable_numparse=True)))


def show_verdicts(record: Record) -> None:
    """Show each of the chapter's claims, with every seed and its verdict."""
    display(Markdown(as_markdown(judge_chapter(record, published()))))


def _check_injected(cells: Sequence[str]) -> None:
    """Refuse a misspelt parameter. papermill only warns of one, and then runs the default."""
    for cell in cells:
        if not cell.startswith("# Parameters\n"):
            continue
        for node in ast.walk(ast.parse(cell)):
            is_assigned = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            name = ast.unparse(node)
            if is_assigned and name not in PARAMETERS:
                raise InputError(f"unknown parameter {name!r}: use {', '.join(PARAMETERS)}")
