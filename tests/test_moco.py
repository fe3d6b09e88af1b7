"""MoCo's queue and its momentum encoder."""

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, normalize

from replicate.errors import InputError
from replicate.methods.moco import MoCo, Queue
from replicate.models.encoders import Encoder


def small_moco(momentum=0.9):
    torch.manual_seed(0)
    encoders = [nn.Linear(3, 5), nn.Linear(3, 5)]
    heads = [Encoder(nn.Linear(5, 4), width=4) for _ in encoders]
    return MoCo(encoders, heads, temperature=0.5, negatives=6, momentum=momentum)


def test_a_queue_drops_its_oldest_keys():
    queue = Queue(3, 1)
    for keys in ([[1.0], [2.0]], [[3.0], [4.0]]):
        queue.push(torch.tensor(keys))
    assert queue.keys.flatten().tolist() == [3, 4, 1]


def test_the_loss_picks_the_other_views_key_from_the_keys_before_this_batch():
    model = small_moco()
    views = torch.randn(4, 2, 3)
    anchors = model(views[:2])
    keys = [normalize(z) for z in model.slow(views[2:])]
    expected = 0
    for view, other in ((0, 1), (1, 0)):
        for row in range(2):
            candidates = torch.cat([keys[other][row, None], model.queues[other].keys])
            scores = torch.cosine_similarity(anchors[view][row], candidates) / 0.5
            expected += cross_entropy(scores, torch.tensor(0)) / 2
    torch.testing.assert_close(model.loss(views, None, None), expected)
    torch.testing.assert_close(model.queues[1].keys[:2], keys[1])


def test_the_copy_gets_no_gradient_and_moves_by_one_less_the_momentum():
    model = small_moco(momentum=0.9)
    before = model.slow.encoders[1].weight.clone()
    with torch.no_grad():
        model.encoders[1].weight += 1
    model.loss(torch.randn(4, 2, 3), None, None).backward()
    torch.testing.assert_close(model.slow.encoders[1].weight, before + 0.1)
    assert all(weights.grad is None for weights in model.slow.parameters())
    assert model.encoders[1].weight.grad.abs().sum() > 0


def test_a_copy_that_would_never_move_is_refused():
    with pytest.raises(InputError, match="momentum must be in"):
        small_moco(momentum=1)
