"""Every kind of training step, on a device that holds no values, and on CUDA if there is one."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from replicate.datasets import nyu, ucf101
from replicate.experiments import infonce, many_views, simclr, stl10, which_views
from replicate.experiments.many_views import flow
from replicate.gaussians import GaussianViews
from replicate.graphs import sequence_graph
from replicate.losses import contrastive_loss, info_nce, multiview_loss
from replicate.losses.bank import NoiseContrastiveLoss, softmax_loss
from replicate.losses.patches import global_local_loss, same_place_loss
from replicate.losses.simclr import nt_xent
from replicate.methods import cmc, drlim
from replicate.models import mnist_network
from replicate.models.memory import MemoryBank
from replicate.setups.clips import fit_clips
from replicate.setups.factors import decodability
from replicate.setups.photographs import PhotographSettings, arm_for
from replicate.setups.rooms import fit_rooms, room_arm
from replicate.training import Schedule
from replicate.training import loop as training
from replicate.training.loop import Trial

META = torch.device("meta")
LONG = Schedule(1000, 1e-3)
RGB = np.zeros((12, 3, 48, 48), np.uint8)
LABELS = np.arange(12) % 2
SCENES = nyu.Rooms(np.zeros((4, 7, 48, 64), np.float16), np.ones((4, 48, 64), np.uint8))
TRIAL = Trial(0, META)
RECIPE = cmc.Recipe(LONG, 4)
SMALL = {"size": 16, "width": 4, "batch": 4}


def digits(sampler, reduction="balanced"):
    batch = 0 if sampler == "all" else 4
    edge_share = 0.5 if sampler == "pairs" else 0
    recipe = drlim.Recipe(LONG, sampler, batch, 1, reduction, edge_share=edge_share)
    images = torch.zeros(12, 1, 32, 32)
    return lambda: drlim.fit_map(mnist_network, images, sequence_graph(12), recipe, TRIAL)


def rival(objective, target):
    arm = stl10.arms(stl10.Settings(**SMALL))[objective]
    return lambda: stl10.fit_arm(RGB, arm, objective, target, TRIAL)


def contrast(**choices):
    return lambda: arm_for(PhotographSettings(**SMALL), **choices).fit(RGB, TRIAL)


def room(objective):
    arm = replace(room_arm(many_views.SETTINGS["quick"]), recipe=RECIPE)
    arm = replace(
        arm, objective=objective, views=arm.views[: 1 if objective == "supervised" else 4]
    )
    return lambda: fit_rooms(SCENES, arm, TRIAL)


def video():
    arm = flow.clip_arm(flow.SETTINGS["quick"], flow.ARMS["all_three"])
    films = ucf101.Clips(RGB[:, None].repeat(10, 1), LABELS, LABELS)
    fit_clips(films, replace(arm, recipe=RECIPE), TRIAL)


def copies():
    settings = simclr.Settings(**SMALL)
    arm = simclr.simclr_arm(settings)
    arm.fit(RGB, TRIAL)


CRITIC = infonce.critic_for(infonce.SETTINGS["quick"], "dot")
TRAININGS = {
    **{sampler: digits(sampler) for sampler in ("edges", "pairs", "all")},
    "unbiased": digits("edges", "unbiased"),
    "critic": lambda: infonce.fit_critic(GaussianViews(2), CRITIC, RECIPE, TRIAL),
    "in_batch": contrast(),
    "bank": contrast(negatives=5),
    "shared_negatives": contrast(negatives=5, shared_negatives=True),
    "nce": contrast(negatives=5, z_momentum=0.99),
    "full_softmax": contrast(negatives=None),
    "predictive": rival("predictive", "l2"),
    "supervised": rival("supervised", LABELS),
    "factors": lambda: decodability(RECIPE, True, 4, 1, TRIAL),
    **{name: room(name) for name in ("same_place", "global_local", "whole_image")},
    "segmenter": room("supervised"),
    "video": video,
    "simclr": copies,
    "patches": lambda: which_views.patch_arm(which_views.Settings(**SMALL), 8).fit(RGB, TRIAL),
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


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_an_accelerator_trains_like_the_cpu(device):
    def losses(place):
        images = torch.rand(12, 1, 32, 32, generator=torch.Generator().manual_seed(0))
        recipe = drlim.Recipe(Schedule(12, 3e-3), "all")
        return drlim.fit_map(mnist_network, images, sequence_graph(12), recipe, Trial(0, place))[1]

    expected = losses("cpu")
    if not torch.get_device_module(device).is_available():
        pytest.skip(f"needs a {device} device")
    np.testing.assert_allclose(losses(device), expected, rtol=0.02)
