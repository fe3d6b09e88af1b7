"""Opening a run, and taking it to a record."""

import json
import time
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from datetime import UTC, datetime
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from replicate.acceleration import fused, mixed_precision
from replicate.checkpoints import checkpoint_seconds
from replicate.devices import choose_device
from replicate.experiments import check_profile, experiment, find_chapter
from replicate.experiments.run import Run
from replicate.fingerprint import fingerprint
from replicate.provenance import commit, hardware, versions
from replicate.records import DataSource, Record
from replicate.workers import use_one_thread


def open_run(
    chapter: str,
    profile: str = "quick",
    device: str = "auto",
    resume: bool = False,
    changes: Mapping[str, Any] | None = None,
) -> Run:
    """Check every choice and load the data, so that a mistake shows before any training."""
    chapter = find_chapter(chapter)
    check_profile(profile)
    chosen = choose_device(device)
    checkpoint_seconds()
    module = experiment(chapter)
    settings = _changed(module.SETTINGS[profile], changes or {})
    data = {dataset.name: dataset for dataset in module.load(profile)}
    # Quick chapters run side by side, and must give the same numbers as when run alone.
    use_one_thread(profile == "quick")
    return Run(chapter, profile, settings, data, chosen, resume)


def record_run(run: Run) -> Record:
    """Measure every seed. Stages that the run has already been through are not repeated."""
    module = experiment(run.chapter)
    seeds = list(range(run.settings.seeds))
    per_seed = [module.measure(run, seed) for seed in seeds]
    once = module.measure_once(run, seeds[0]) if hasattr(module, "measure_once") else {}
    return Record(
        format=1,
        chapter=run.chapter,
        profile=run.profile,
        seeds=seeds,
        measured={name: [measured[name] for measured in per_seed] for name in per_seed[0]},
        measured_once=once,
        settings=_as_json(run.settings),
        data={n: DataSource(origin=d.origin, checksum=d.checksum) for n, d in run.data.items()},
        code=code_hash(run.chapter, run.device.type),
        commit=commit(),
        versions=versions(),
        device=run.device.type,
        hardware=hardware(run.device),
        started=datetime.fromtimestamp(int(run.started), UTC),
        seconds=round(time.time() - run.started + run.resumed_seconds, 1),
    )


def code_hash(chapter: str, device: str = "cpu") -> str:
    """The hash of all the code that takes this chapter from data files to measurements."""
    module = experiment(chapter)
    entries = [name for name in ("load", "measure", "measure_once") if hasattr(module, name)]
    on_device = () if device == "cpu" else (fused, mixed_precision)
    return fingerprint(*(getattr(module, name) for name in entries), *on_device)


def staleness(record: Record) -> str | None:
    """Why running the chapter today might not give this record, or None."""
    if record.code != code_hash(record.chapter, record.device):
        return "its code has changed"
    check_profile(record.profile)
    if record.settings != _as_json(experiment(record.chapter).SETTINGS[record.profile]):
        return "its settings are not the profile's"
    return None


def _as_json(settings: Any) -> dict[str, Any]:
    return json.loads(json.dumps(asdict(settings)))


def _changed(settings: Any, changes: Mapping[str, Any]) -> Any:
    types = get_type_hints(type(settings), include_extras=True)
    for name, value in changes.items():
        if name not in types:
            names = ", ".join(field.name for field in fields(settings))
            raise ValueError(f"unknown parameter {name!r}: choose from {names}")
        if isinstance(getattr(settings, name), tuple) and isinstance(value, str):
            value = value.split(",")
        adapter = TypeAdapter(types[name], config=ConfigDict(allow_inf_nan=False))
        try:
            settings = replace(settings, **{name: adapter.validate_python(value)})
        except ValidationError as error:
            cause = error.errors()[0]["msg"].lower()
            raise ValueError(f"parameter {name} cannot be {value!r}: {cause}") from error
    return settings
