"""The commands ``replicate fit`` and ``replicate embed``."""

import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from replicate.devices import choose_device
from replicate.estimators import CMC, DrLIM, load_model, save_model
from replicate.estimators.preparation import Preparation
from replicate.estimators.readers.inputs import aligned, read_input
from replicate.estimators.readers.priors import listed_graph, prior_graph
from replicate.estimators.readers.samples import Samples, TableForm
from replicate.folders import replacing
from replicate.plots.thumbnails import sample_map
from replicate.spreadsheets import write_rows

PLOT_ENDINGS = (".png", ".pdf", ".svg", ".jpg")


def fit(arguments: Namespace) -> None:
    choose_device(arguments.device)
    pairs, group = getattr(arguments, "pairs", None), getattr(arguments, "group", None)
    shared = {"max_steps": arguments.max_steps, "random_state": arguments.seed}
    shared["device"] = arguments.device
    with _output(arguments.out, [*arguments.data, pairs]) as draft:
        options = {"id_column": arguments.id, "group_column": group, "ignored": arguments.ignore}
        inputs = _announced(aligned([read_input(path, **options) for path in arguments.data]))
        if (arguments.id or group or arguments.ignore) and not any(s.table for s in inputs):
            raise ValueError("--id, --group and --ignore name columns, so they need a table")
        if unknown := set(arguments.ignore).difference(*(s.ignored for s in inputs)):
            raise ValueError(f"no table has a column {min(unknown)!r} to ignore")
        model: DrLIM | CMC
        if arguments.method == "drlim":
            prior = arguments.prior or ("groups" if group else "nearest")
            graph = listed_graph(inputs[0], pairs) if pairs else prior_graph(inputs[0], prior)
            print(f"Prior: {pairs or prior}", flush=True)
            model = DrLIM(arguments.components, **shared).fit(inputs[0].values, neighbors=graph)
            if table := inputs[0].table:
                model.feature_names_in_ = np.array(table.columns, object)
        else:
            if len(inputs) == 1 and inputs[0].values.shape[3:] != (3,):
                raise ValueError(f"{inputs[0].path} is not colour pictures: give two or more views")
            model = CMC(arguments.negatives, **shared).fit(_as_views(inputs))
        model.inputs_ = ["pictures" if s.are_pictures else s.table for s in inputs]
        save_model(model, draft)
    print(f"The model is at {arguments.out}")


def embed(arguments: Namespace) -> None:
    out, plot = arguments.out, arguments.plot
    plot = out.with_suffix(".png") if plot is True else plot
    if plot and plot.suffix.lower() not in PLOT_ENDINGS:
        raise ValueError(f"--plot needs a name that ends in one of {', '.join(PLOT_ENDINGS)}")
    model, sources = load_model(arguments.model), [arguments.model, *arguments.data]
    with ExitStack() as outputs:
        table = outputs.enter_context(_output(out, sources))
        picture = plot and outputs.enter_context(_output(plot, [*sources, out]))
        inputs = _announced(_read_for(model, arguments.data, arguments.id))
        with warnings.catch_warnings():  # the columns have been found by name already
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            points = model.set_params(device=arguments.device).transform(_as_views(inputs))
        named = next((samples for samples in inputs if samples.names), inputs[0])
        write_points(table, named.ids, points)
        if picture:
            thumbnails = next((s.values for s in inputs if s.values.ndim > 2), None)
            sample_map(points, thumbnails, groups=named.groups).savefig(picture, dpi=150)
    print(f"The coordinates are in {out}" + (f", and the map in {plot}" if plot else ""))


def write_points(path: Path, ids: Sequence[str], points: np.ndarray) -> None:
    header = ["id", *(f"z{axis + 1}" for axis in range(points.shape[1]))]
    rows = ([name, *point] for name, point in zip(ids, points, strict=True))
    write_rows(path, chain([header], rows))


def _read_for(model: DrLIM | CMC, paths: list[Path], id_column: str | None) -> list[Samples]:
    """Read the inputs in the form that the model was fitted on."""
    expected: list[Preparation | None]
    if isinstance(model, DrLIM):
        expected = [model.preparation_]
    else:
        expected = [None] if model.view_widths else list(model.layout_.preparations)
    if len(paths) != len(expected):
        raise ValueError(f"the model was fitted on {len(expected)} input(s), not {len(paths)}")
    named = list(getattr(model, "feature_names_in_", []))
    from_python = [TableForm(named, None) if named else None] * len(paths)
    inputs = []
    for path, form, fitted_on in zip(paths, expected, model.inputs_ or from_python, strict=True):
        table = fitted_on if isinstance(fitted_on, TableForm) else None
        shape = form.shape if form else (model.n_features_in_,)
        samples = read_input(path, shape=shape, table=table, id_column=id_column)
        if samples.values.shape[1:] != shape:
            found = samples.values.shape[1:]
            raise ValueError(f"{path} has samples of shape {found}, but the model reads {shape}")
        if form and samples.are_pictures and fitted_on != "pictures":
            # Fitted on an array, where white may have been 1 or 65,535.
            white = next((w for w in (1, 255) if form.largest <= w), 65535)
            samples.values = samples.values.astype(np.float32) * (white / 255)
        is_array = fitted_on == "pictures" and not samples.are_pictures
        if form and is_array and 0 < samples.values.max() <= 1 < form.largest:
            raise ValueError(f"{path} has no value above 1, but the model reads white as 255")
        inputs.append(samples)
    return aligned(inputs)


def _as_views(inputs: list[Samples]) -> Any:
    return inputs[0].values if len(inputs) == 1 else [samples.values for samples in inputs]


def _announced(inputs: list[Samples]) -> list[Samples]:
    for samples in inputs:
        for note in samples.notes:
            print(f"{samples.path}: {note}", flush=True)
    return inputs


@contextmanager
def _output(path: Path, others: Sequence[Path | None]) -> Iterator[Path]:
    """Fail before the work if ``path`` cannot be written, and write it whole or not at all."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder: give a file name")
    if any(other and other.resolve() == path.resolve() for other in others):
        raise ValueError(f"writing {path} would replace another file of this command")
    for folder in filter(None, others):
        if path.suffix.lower() in (".png", ".jpg") and folder.resolve() in path.resolve().parents:
            raise ValueError(f"{path} would become one of the pictures in {folder}: put it outside")
    with replacing(path) as draft:
        yield draft
