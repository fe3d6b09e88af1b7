"""What every chapter's notebook needs: its run, real source code, tables and verdicts."""

import ast
import inspect
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from IPython import get_ipython
from IPython.display import Markdown, display
from matplotlib.figure import Figure
from safetensors.torch import load_file
from tabulate import tabulate

from replicate.claims.reports import as_markdown
from replicate.claims.verdicts import judge_chapter
from replicate.plots.style import as_png, use_style
from replicate.records import Record, read_record, write_record
from replicate.runs.chapters import experiment
from replicate.runs.conduct import open_run, record_run
from replicate.runs.run import Run
from replicate.runs.settings import named
from replicate.runs.sources import published

__all__ = ["finish", "model_file", "quote", "show_source", "show_table", "show_verdicts", "start"]

PARAMETERS = ("profile", "device", "resume", "changes", "record_path")


def start(chapter: str, profile: str, device: str, resume: bool, changes: Mapping[str, Any]) -> Run:
    """Open the chapter's run, and tell the reader what it runs on."""
    shell = get_ipython()
    if shell is not None:
        _check_injected(shell.user_ns.get("In", []))
        shell.display_formatter.formatters["image/png"].for_type(Figure, as_png)
    use_style()
    run = open_run(chapter, profile, device, resume, changes)
    data = ", ".join(f"{name} ({dataset.origin})" for name, dataset in run.data.items())
    notice = f"Profile `{profile}`, device `{run.device.type}`. Data: {data or 'built in'}."
    if profile == "quick":
        notice += (
            " **This is a quick run, with stand-ins for the real data and short trainings.** It"
            " judges no claim. The headings and the argument describe the published edition, so"
            " this run's figures and numbers may disagree with them."
        )
    if changes:
        notice += f" **Changed settings:** {', '.join(changes)}."
    display(Markdown(f"> {notice}"))
    return run


def finish(run: Run, record_path: str | None) -> Record:
    """Measure all seeds, save the record if asked, and let the prose quote each mean."""
    record = record_run(run)
    if record_path:
        write_record(record, Path(record_path))
    quote(**{name: fmean(values) for name, values in record.measured.items()})
    quote(**record.measured_once)
    return record


def evidence(
    run: Run, record_path: str | None, notice: bool = True
) -> tuple[Record, dict[str, Any]]:
    """A record, and its first seed's networks. They are the published ones, unless a new record
    is asked for, as ``replicate run`` does. Then every seed is trained.
    """
    if record_path:
        write_record(record := record_run(run), Path(record_path))
        module = experiment(run.chapter)
        networks = module.trained_maps(run) if hasattr(module, "trained_maps") else {}
    else:
        record, networks = read_record(published().record(run.chapter)), {}
        pattern = published().model(run.chapter, "*")
        for path in pattern.parent.glob(pattern.name) if "network" in record.settings else ():
            network = networks[path.stem.split("-")[-1]] = named(
                "network", record.settings["network"]
            )()
            network.load_state_dict(load_file(path))
    seeds = f"{len(record.seeds)} seeds" if len(record.seeds) > 1 else "one seed"
    if notice:
        say(
            "> **Your edits above do not reach this part,** and you can stop here. It shows the "
            f"library's run on the `{record.profile}` profile, with {seeds}."
        )
    return record, networks


def model_file(chapter: str, name: str) -> Path:
    """Where a trained model that comes with the book is, for ``replicate.load_model``."""
    if not (path := published().model(chapter, name)).is_file():
        known = ", ".join(sorted(other.stem for other in path.parent.glob("*.safetensors")))
        raise ValueError(f"the book has no model {chapter}-{name}: it has {known or 'none'}")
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
    """Show the code that really runs."""
    display(Markdown(listing(*definitions)))


def listing(*definitions: Any) -> str:
    source = "\n\n".join(inspect.getsource(definition) for definition in definitions)
    return f"````python\n{source}````"


def show_table(headers: Sequence[str], rows: Sequence[Sequence[Any]], digits: str = ".3f") -> None:
    """Show a table, with its floats in the format ``digits``."""
    text = [[format(c, digits) if isinstance(c, float) else c for c in row] for row in rows]
    display(Markdown(tabulate(text, headers, "github", disable_numparse=True)))


def show_verdicts(record: Record) -> None:
    """Show each of the chapter's claims, with every seed and its verdict."""
    display(Markdown(as_markdown(judge_chapter(record))))


def _check_injected(cells: Sequence[str]) -> None:
    """papermill only warns of a misspelt parameter, and then runs the default."""
    for cell in cells:
        if cell.startswith("# Parameters\n"):
            for node in ast.walk(ast.parse(cell)):
                assigned = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
                if assigned and (name := ast.unparse(node)) not in PARAMETERS:
                    raise ValueError(f"unknown parameter {name!r}: use {', '.join(PARAMETERS)}")
