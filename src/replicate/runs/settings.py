"""Changing a chapter's settings, and finding the data set or the code that a setting names."""

import json
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, get_type_hints

from pydantic import ConfigDict, PositiveInt, TypeAdapter, ValidationError

from replicate import datasets
from replicate.datasets.stl10 import has_unlabelled
from replicate.datasets.storage import HeldOut
from replicate.errors import InputError
from replicate.models import mnist_network, norb_network
from replicate.models.encoders import half_alexnet, lean_encoder, view_encoder
from replicate.runs.validators import Context, Data, needs_context
from replicate.training import Schedule
from replicate.training.optimisers import Muon, adam, sgd


def _mnist(profile: str) -> datasets.Dataset:
    return datasets.mnist_stand_in() if profile == "quick" else datasets.load_mnist()


def _norb(profile: str) -> datasets.Dataset:
    return datasets.norb_stand_in() if profile == "quick" else datasets.load_norb()


def _nyu(profile: str) -> datasets.Dataset:
    if profile == "quick":
        return datasets.nyu_stand_in()
    return datasets.load_nyu(full_size=profile == "gpu")


def _stl10(profile: str) -> datasets.Dataset:
    if profile == "quick":
        return datasets.stl10_stand_in()
    return datasets.load_stl10(unlabelled=profile == "gpu" and has_unlabelled())


def _tiny_imagenet(profile: str) -> datasets.Dataset:
    """Return the photographs. Their stand-in is STL-10's."""
    return datasets.stl10_stand_in() if profile == "quick" else datasets.load_tiny_imagenet()


def _ucf101(profile: str) -> datasets.Dataset:
    """Return the clips. Their stand-in is digits, which the chapter films."""
    return datasets.mnist_stand_in() if profile == "quick" else datasets.load_ucf101()


# A setting whose name ends in one of these kinds holds a choice, or "module:function".
CHOICES: dict[str, dict[str, Callable[..., Any]]] = {
    "dataset": {
        "mnist": _mnist,
        "norb": _norb,
        "nyu": _nyu,
        "stl10": _stl10,
        "tiny_imagenet": _tiny_imagenet,
        "ucf101": _ucf101,
    },
    "network": {"mnist": mnist_network, "norb": norb_network},
    "encoder": {"lean": lean_encoder, "four_layers": view_encoder, "half_alexnet": half_alexnet},
    "optimiser": {"adam": adam, "muon": Muon, "sgd": sgd},
}


@dataclass(frozen=True)
class TrainingSettings:
    seeds: PositiveInt = 5
    held_out: HeldOut = "test"
    optimiser: str = "adam"

    def schedule(self, steps: int, peak_rate: float, weight_decay: float = 0.0) -> Schedule:
        return Schedule(steps, peak_rate, weight_decay, named("optimiser", self.optimiser))


def named(kind: str, name: str) -> Callable[..., Any]:
    """Return the function that a name stands for: one of CHOICES, or "module:function"."""
    if name in CHOICES[kind]:
        return CHOICES[kind][name]
    advice = f"choose from {', '.join(CHOICES[kind])}, or write module:function"
    try:
        found = pkgutil.resolve_name(name) if ":" in name else None
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot find the {kind} {name!r} ({error}): {advice}") from error
    if not callable(found):
        raise InputError(f"unknown {kind} {name!r}: {advice}")
    return found


def data_sets(settings: Any) -> dict[str, Callable[[str], datasets.Dataset]]:
    """Return the loader of each data set that the settings name.

    The names of networks, encoders and optimisers are checked too.
    """
    loaders = {}
    for setting, value in vars(settings).items():
        kind = setting.split("_")[-1]
        if kind in CHOICES and isinstance(value, str):
            function = named(kind, value)
            if kind == "dataset":
                loaders[value] = function
    return loaders


def load_data(settings: Any, profile: str) -> dict[str, datasets.Dataset]:
    return {name: load(profile) for name, load in data_sets(settings).items()}


def settings_and_data(
    defaults: Any, changes: Mapping[str, Any], profile: str
) -> tuple[Any, dict[str, datasets.Dataset]]:
    """Apply the changes, load the data, and refuse a setting that is beyond its limits."""
    settings = changed(defaults, changes)
    data = load_data(settings, profile)
    check_in_context(settings, data)
    return settings, data


def as_json(settings: Any) -> dict[str, Any]:
    return json.loads(json.dumps(asdict(settings)))


def changed(settings: Any, changes: Mapping[str, Any]) -> Any:
    """Return the settings with these values, each read and checked as its field's type."""
    types = get_type_hints(type(settings), include_extras=True)
    for name, value in changes.items():
        if name not in types:
            raise InputError(f"unknown parameter {name!r}: choose from {', '.join(types)}")
        if isinstance(getattr(settings, name), tuple) and isinstance(value, str):
            value = value.split(",")
        settings = replace(settings, **{name: _validated(name, value, types[name])})
    return settings


def check_in_context(settings: Any, data: Data) -> None:
    """Check each field whose limit depends on another field or on the data.

    Unchanged fields are checked too, since a change to one field can put another out of range.
    """
    context = Context(settings, data)
    for name, annotation in get_type_hints(type(settings), include_extras=True).items():
        if needs_context(annotation):
            _validated(name, getattr(settings, name), annotation, context)


def _validated(name: str, value: Any, annotation: Any, context: Context | None = None) -> Any:
    adapter = TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False))
    try:
        return adapter.validate_python(value, context=context)
    except ValidationError as error:
        message = error.errors()[0]["msg"].removeprefix("Value error, ")
        cause = message[:1].lower() + message[1:]
        raise InputError(f"parameter {name} cannot be {value!r}: {cause}") from error
