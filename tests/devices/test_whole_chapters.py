"""Every chapter's gpu settings, for two steps of each training, from the data to the scores."""

import math
from contextlib import nullcontext
from dataclasses import replace

import pretend_gpu
import pytest
import torch
from torch import nn

from replicate import probes
from replicate.runs.cache import Cache
from replicate.runs.chapters import chapters
from replicate.runs.parts import load_part
from replicate.runs.run import Run
from replicate.runs.settings import load_data

# Batches and pictures keep their size. The stand-ins hold few samples, and CI has little time.
DIGITS = {"train_each": 150, "test_each": 20}
SMALLER = {
    "springs": DIGITS,
    "mnist": DIGITS,
    "shifts": DIGITS | {"train_each": 60},
    "norb": {"training_images": 250, "starts": 1},
    "infonce": {"fresh_samples": 2048},
    "stl10": {"width": 2},
    "negatives": {"width": 2, "costed_banks": (100,)},
    "stl10.labels": {"width": 2, "label_counts": (10,)},
    "many_views": {"width": 2},
    "many_views.flow": {"width": 2, "folds": 1, "training_clips": 130, "test_clips": 20},
    "many_views.transfer": {"width": 2},
    "which_views": {"width": 2},
    "your_data": {"patch_step": 64, "unseen_frames": 20, "scenes": 4},
    "simclr": {"width": 2},
    "scale": {"width": 2},
    "collapse": {"width": 2},
}
# These measure the CPU's costs, fit a few constants, or prepare what scikit-learn reads.
ON_THE_HOST = {"costs", "total_probability", "lab_pixels", "spring_forces", "draw_rooms", "clips"}
ON_THE_HOST |= {"autograd_forces", "where in try_colours"}
ON_THE_HOST |= {"where in train_and_probe", "where in MoCoArm.new_model"}  # a new bank's noise
ON_THE_HOST |= {
    "cdist in measure",
    "cdist in measure_once",
    "geometry",
}  # float64, which only CUDA has
ALWAYS_PRETENDED = ("springs", "simclr")  # one of DrLIM and one of CMC
NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a cuda device")


def cases():
    for chapter in sorted({*chapters(), *SMALLER}):
        marks = [] if chapter in ALWAYS_PRETENDED else pytest.mark.thorough
        yield pytest.param(chapter, "pretend", marks=marks)
        yield pytest.param(chapter, "cuda", marks=NEEDS_CUDA)


def gpu_run(chapter, device):
    settings = load_part(chapter).settings["gpu"]
    lengths = {name: 2 for name in vars(settings) if name.endswith("steps")}
    settings = replace(settings, seeds=1, **lengths, **SMALLER[chapter])
    data = load_data(settings, "quick")
    for name in data.keys() & {"stl10", "tiny_imagenet"}:  # as few as fill a batch
        photographs = data[name]
        rows = [*range(getattr(settings, "batch", 24)), *range(-24, 0)]
        arrays = {title: column[rows] for title, column in photographs.arrays.items()}
        data[name] = replace(photographs, arrays=arrays)
    return Run(chapter, "quick", settings, data, device, Cache(False, ""))


@pytest.mark.slow
@pytest.mark.parametrize(("chapter", "device"), list(cases()))
def test_a_chapter_runs_on_the_device_throughout(chapter, device, monkeypatch):
    monkeypatch.setattr(probes, "INVERSE_PENALTIES", [0.01])  # for speed
    part = load_part(chapter)
    is_pretend = device == "pretend"
    run = gpu_run(chapter, pretend_gpu.DEVICE if is_pretend else torch.device(device))
    with pretend_gpu.pretending() if is_pretend else nullcontext() as gpu:
        measured = part.measure(run, 0)
        measured |= part.measure_once(run, 0) if part.measure_once else {}
    assert measured and all(map(math.isfinite, measured.values()))
    if is_pretend:
        assert gpu.calls > 0
        assert {call for call in gpu.on_host if not ON_THE_HOST & {call, call.split()[-1]}} == set()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda there: there + torch.ones(3), "mixes devices"),
        (lambda there: nn.Linear(3, 3)(there), "mixes devices"),
        (lambda there: torch.ones(3)[there.long()], "indexes the host"),
        (lambda there: there.double(), "no float64"),
        (lambda there: there.numpy(), "NumPy cannot"),
        (lambda there: torch.rand(3, generator=torch.Generator(), device="mps"), "wrong generator"),
    ],
)
def test_the_pretend_gpu_refuses_what_a_real_one_does(fault, message):
    with pretend_gpu.pretending(), pytest.raises(AssertionError, match=message):
        fault(torch.ones(3).to("mps"))


def test_the_pretend_gpu_notes_a_layer_on_the_host():
    layer = nn.Linear(3, 3)
    rows = torch.ones(5, 3)
    with pretend_gpu.pretending() as gpu:
        layer.to("mps")(rows.to("mps"))
        assert not gpu.on_host
        layer.cpu()(rows)
    assert len(gpu.on_host) == 1
