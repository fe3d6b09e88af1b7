"""Finding out what a part will measure, by a few steps of it on the stand-ins."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from joblib.externals.loky import ProcessPoolExecutor

from replicate.errors import InputError
from replicate.folders import atomic_write, cache_folder
from replicate.runs.cache import Cache
from replicate.runs.chapters import source_digest
from replicate.runs.parts import chapter_of, load_part
from replicate.runs.run import Run
from replicate.runs.settings import load_data
from replicate.runs.signature import miniature
from replicate.runs.workers import use_one_thread


def measurement_names(name: str) -> list[str] | None:
    """Return the names of the part's measurements, or None if its dry run fails.

    A new process does the dry run, so that nothing which a chapter's module remembers of it can
    reach the real run. The answer is kept until the source changes.
    """
    path = _path(name)
    if not path.exists():
        with ProcessPoolExecutor(1) as pool:
            # A fault in the chapter comes up again in its run, which keeps the traceback.
            pool.submit(dry_run, name).exception()
    if not path.exists():
        return None
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"the cache file {path} is damaged: delete it") from error


def dry_run(name: str) -> None:
    """Measure one seed of each profile that can judge a claim, in miniature, and keep the names."""
    path = _path(name)
    part = load_part(name)
    variants = [_small_settings(name, "cpu")]
    for_gpu = _small_settings(name, "gpu")
    if for_gpu not in variants:
        variants.append(for_gpu)
    use_one_thread(True)
    cache = Cache(resume=False, source=source_digest())
    names: set[str] = set()
    for settings in variants:
        data = load_data(settings, "quick")
        run = Run(chapter_of(name), "quick", settings, data, torch.device("cpu"), cache)
        names.update(part.measure(run, 0))
        if part.measure_once:
            names.update(part.measure_once(run, 0))
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(sorted(names)), encoding="utf-8")


def _small_settings(name: str, profile: str) -> Any:
    """Return the profile's settings, with the numbers and the data sets of its miniature.

    The others stay, since a list or a switch may say which arms there are.
    """
    sizes = {
        setting: value
        for setting, value in vars(miniature(name, profile)).items()
        if type(value) in (int, float) or setting.endswith("dataset")
    }
    return replace(load_part(name).settings[profile], **sizes)


def _path(name: str) -> Path:
    return cache_folder() / "names" / f"{name}-{source_digest(chapter_of(name))}.json"
