"""Run records: what a chapter measured, and everything needed to measure it again."""

import json
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, ValidationError, model_validator

from replicate.errors import InputError
from replicate.folders import atomic_write

__all__ = ["Record", "read_record", "read_records", "write_record"]


class DataSource(BaseModel):
    origin: str
    checksum: str


class Signature(BaseModel):
    """What the code did with the chapter in miniature."""

    losses: list[list[FiniteFloat]]  # of each training, at each step
    scores: dict[str, FiniteFloat]


class Record(BaseModel):
    """One run of a chapter, or of a named part of one.

    :doc:`/docs/records` describes each field.
    """

    format: Literal[1, 2]
    chapter: str
    part: str | None = Field(None, exclude_if=lambda part: part is None)  # None: the main part
    profile: str
    seeds: list[int]
    measured: dict[str, list[FiniteFloat]]  # a value for each seed
    measured_once: dict[str, FiniteFloat]  # on the first seed alone
    settings: dict[str, Any]
    data: dict[str, DataSource]
    code: str
    commit: str | None
    versions: dict[str, str]
    device: str
    hardware: str
    started: datetime
    seconds: float
    signature: Signature | None = Field(None, exclude_if=lambda signature: signature is None)

    @model_validator(mode="after")
    def _one_value_per_seed(self) -> Self:
        if not self.seeds:
            raise ValueError("it has no seeds")
        for name, values in self.measured.items():
            if len(values) != len(self.seeds):
                raise ValueError(f"{name} has {len(values)} values for {len(self.seeds)} seeds")
        return self

    @model_validator(mode="after")
    def _a_part_needs_format_2(self) -> Self:
        if self.part is not None and self.format == 1:
            raise ValueError("format 1 has no parts")
        return self

    @property
    def name(self) -> str:
        """The name that the commands call it by, such as "mnist" or "mnist.even"."""
        return part_name(self.chapter, self.part)

    @property
    def names(self) -> list[str]:
        """The names of all the measurements."""
        return [*self.measured, *self.measured_once]

    def mean(self, name: str) -> float:
        """Return a measurement's mean over the seeds."""
        return fmean(self.values(name))

    def values(self, name: str) -> list[float]:
        """Return a measurement's value for each seed that it was taken on."""
        if name in self.measured_once:
            return [self.measured_once[name]]
        if name not in self.measured:
            raise InputError(f"the {self.name} record lacks {name}: run that chapter again")
        return self.measured[name]


def part_name(chapter: str, part: str | None) -> str:
    """Return "CHAPTER.PART", or the chapter's own name for its main part."""
    return chapter if part is None else f"{chapter}.{part}"


def read_record(path: Path) -> Record:
    """Read a run record.

    Raises:
        ValueError: If the file is damaged, or comes from a later release.
    """
    try:
        return Record.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format",) and isinstance(first["input"], int):
            raise InputError(f"{path} has format {first['input']}: upgrade to read it") from error
        place = ".".join(map(str, first["loc"]))
        cause = f"{place}: {first['msg']}" if place else first["msg"]
    except ValueError as error:
        cause = str(error)
    raise InputError(f"{path} is not a run record ({cause}): restore it or run the chapter again")


def read_records(folder: Path) -> dict[str, Record]:
    """Read the records in a folder, and return them by name, such as "mnist" or "mnist.even"."""
    records: dict[str, Record] = {}
    for path in sorted(folder.glob("[!.]*.json")):
        record = read_record(path)
        if record.name in records:
            raise InputError(f"{folder} holds two records of {record.name}: move one away")
        records[record.name] = record
    return records


def write_record(record: Record, path: Path) -> None:
    """Write it as JSON. An older file is replaced only once the new one is whole."""
    with atomic_write(path) as draft:
        draft.write_text(record.model_dump_json(indent=1) + "\n", encoding="utf-8")
