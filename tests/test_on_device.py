"""Every kind of training step, on a device that holds no values, and on CUDA if there is one."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from replicate import training
from replicate.experiments import (
    factors,
    infonce,
    many_views,
    negatives,
    rooms,
    siamese,
    simclr,
    stl10,
    which_views,
)
from replicate.experiments.batches import fit_on_batches
from replicate.experiments.two_views import fit_views
from replicate.gaussians import GaussianViews
from replicate.graphs import sequence_graph
from replicate.losses import contrastive_loss, info_nce, multiview_loss
from replicate.losses.patches import global_local_loss, same_place_loss
from replicate.losses.simclr import nt_xent
from replicate.memory import MemoryBank, NoiseContrastiveLoss, softmax_loss
from replicate.models import mnist_network
from replicate.training import Schedule

META, LONG = torch.device("meta"), Schedule(1000, 1e-3)
RGB, LABELS = np.zeros((12, 3, 48, 48), np.uint8), np.arange(12) % 2
VIEWS = replace(stl10.recipe_for(stl10.SETTINGS["quick"], "contrastive"), schedule=LONG, batch=4)
BANKED = replace(VIEWS, negatives=5)
ROOM = replace(many_views.room_recipe(many_views.SETTINGS["quick"]), batch=4)
SCENES = rooms.Rooms(np.zeros((4, 7, 48, 64), np.float16), np.ones((4, 48, 64), np.uint8))


def drlim(sampler):
    recipe, digits = siamese.Recipe(LONG, sampler, 4, edge_share=0.5), torch.zeros(12, 1, 32, 32)
    return lambda: siamese.fit_map(mnist_network, digits, sequence_graph(12), recipe, 0, META)


def on_batches(build, channels=3):
    return lambda: fit_on_batches(build, torch.zeros(12, channels, 48, 48), 4, LONG, 0, META)


def room(objective):
    return lambda: rooms.fit_rooms(SCENES, replace(ROOM, objective=objective), 0, META)


TRAININGS = {
    **{sampler: drlim(sampler) for sampler in ("edges", "pairs", "all")},
    "critic": lambda: infonce.fit_critic(GaussianViews(2), infonce.Recipe(LONG, 4, 4, 4), 0, META),
    "in_batch": lambda: fit_views(RGB, None, VIEWS, 0, META),
    "bank": lambda: fit_views(RGB, None, BANKED, 0, META),
    "predictive": lambda: fit_views(RGB, None, replace(VIEWS, objective="predictive"), 0, META),
    "supervised": lambda: fit_views(RGB, LABELS, VIEWS, 0, META),
    "nce": on_batches(lambda: negatives.Banked(BANKED, 12, "running_z")),
    "full_softmax": on_batches(lambda: negatives.Banked(BANKED, 12, "full")),
    "factors": lambda: factors.decodability("full", factors.Recipe(LONG, 4, 4, 1, 1), 0, META),
    **{name: room(name) for name in ("same_place", "global_local", "whole_image")},
    "segmenter": room("supervised"),
    "simclr": on_batches(lambda: simclr.SimCLR(VIEWS, 0.5)),
    "patches": on_batches(lambda: which_views.PatchPair(VIEWS, 8)),
}


class MetaGenerator(torch.Generator):
    """PyTorch has none. This one draws on the CPU's state, and says that it is on the device."""

    device = META

    def __new__(cls, device):
        return super().__new__(cls)

    def __init__(self, device):
        super().__init__()


class NoHostTensors(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        for value in tree_leaves((arguments, options, result)):
            # Adam counts its steps in one number on the host, which costs no transfer.
            if isinstance(value, torch.Tensor) and value.ndim:
                assert value.is_meta, f"{operation} uses a tensor on the {value.device}"
        return result


class TwoStepsTaken(Exception):
    pass


@pytest.fixture
def two_steps(monkeypatch):
    """Cut the real loop to two steps that neither look at the loss nor keep a snapshot."""

    def steps(count, description):
        with NoHostTensors():
            yield from (4, 5)
        raise TwoStepsTaken

    running = []
    monkeypatch.setattr(training, "Generator", MetaGenerator)
    monkeypatch.setattr(training, "progress", lambda *a: running.append(steps(*a)) or running[-1])
    yield
    for loop in running:
        loop.close()


@pytest.mark.parametrize("name", TRAININGS)
def test_a_step_makes_no_transfer_and_waits_for_nothing(two_steps, name):
    with pytest.raises(TwoStepsTaken):
        TRAININGS[name]()


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda loss: loss * torch.ones(1).to(loss.device), AssertionError),
        (lambda loss: loss * loss.item(), RuntimeError),
    ],
    ids=["transfer", "wait"],
)
def test_that_check_catches_both_faults(two_steps, fault, error):
    with pytest.raises(error, match=r"on the cpu|meta tensors"):
        training.train(mnist_network, lambda m, _: fault(m[0].bias.sum()), LONG, device=META)


def bank_scores(z):
    torch.manual_seed(0)
    return MemoryBank(20, 6).to(z.device).scores(z, torch.arange(8, device=z.device), 0.1)


LOSSES = {
    "springs": lambda z: contrastive_loss(z[0], z[1], z[2, :, 0] > 0, 4.0, "balanced"),
    "info_nce": lambda z: info_nce(z[0], z[1], 0.1),
    "nt_xent": lambda z: nt_xent(z[0], z[1], 0.1),
    "multiview": lambda z: multiview_loss(list(z), "full", 0.1),
    "same_place": lambda z: same_place_loss(z[:2], z[2:], 0.1),
    "global_local": lambda z: global_local_loss(z[0, :4], z, 0.1),
    "softmax": lambda z: softmax_loss(bank_scores(z[0])),
    "nce": lambda z: NoiseContrastiveLoss(20).to(z.device)(bank_scores(z[0])),
}


@pytest.mark.parametrize("name", LOSSES)
def test_cuda_gives_the_cpus_value_and_gradient(name):
    def on(device):
        z = torch.randn(4, 8, 6, generator=torch.Generator().manual_seed(0)).to(device)
        loss = LOSSES[name](z.requires_grad_())
        return loss.cpu(), torch.autograd.grad(loss, z)[0].cpu()

    expected = on("cpu")  # before the skip, so that this test's own code runs everywhere
    if not torch.cuda.is_available():
        pytest.skip("needs a cuda device")
    torch.testing.assert_close(on("cuda"), expected, rtol=1e-4, atol=1e-5)
