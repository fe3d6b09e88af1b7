import math

import pytest
import torch

from replicate.losses import info_nce
from replicate.losses.bank import NoiseContrastiveLoss, softmax_loss
from replicate.models.memory import MemoryBank


def bank_of(entries):
    bank = MemoryBank(*entries.shape)
    bank.entries = entries
    return bank


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_an_update_is_renormalised_and_takes_no_gradient():
    bank = bank_of(torch.eye(2))
    bank.update(torch.tensor([0]), torch.tensor([[0.0, 9.0]], requires_grad=True))
    torch.testing.assert_close(
        bank.entries, torch.tensor([[0.7071, 0.7071], [0, 1]]), atol=1e-4, rtol=0
    )
    assert not bank.entries.requires_grad


@pytest.mark.parametrize("negatives", [500, None])
def test_the_anchors_own_entry_is_never_a_negative(negatives):
    scores = bank_of(torch.eye(3)).scores(torch.eye(3), torch.arange(3), 1, negatives)
    assert scores.shape == (3, 1 + (negatives or 2))
    assert (scores[:, 0] == 1).all()
    assert (scores[:, 1:] == 0).all()


def test_copying_from_a_large_bank_gives_what_scoring_all_of_it_does(monkeypatch):
    bank = MemoryBank(10_000, 8)
    anchors = torch.randn(3, 8, requires_grad=True)

    def scores_and_gradient():
        scores = bank.scores(anchors, torch.arange(3), 0.1, 5, torch.Generator().manual_seed(0))
        return scores, torch.autograd.grad(softmax_loss(scores), anchors)

    copied = scores_and_gradient()
    monkeypatch.setattr("replicate.models.memory.FEW_NEGATIVES", 0)
    torch.testing.assert_close(copied, scores_and_gradient())


def test_each_anchor_draws_its_own_negatives_evenly():
    bank = bank_of(torch.eye(4))
    rows = torch.tensor([1, 1])
    scores = bank.scores(torch.tensor([[1.0, 2, 3, 4]] * 2), rows, 1, 9000)[:, 1:]
    assert not torch.equal(*scores)
    assert scores[0].unique(return_counts=True)[1].tolist() == pytest.approx([3000] * 3, rel=0.06)


def test_the_full_softmax_equals_info_nce_against_the_bank_even_after_an_update():
    bank = MemoryBank(6, 4)
    z = torch.randn(6, 4, requires_grad=True)
    expected = info_nce(z, bank.entries.clone(), 0.2)
    loss = softmax_loss(bank.scores(z, torch.arange(6), 0.2))
    bank.update(torch.arange(6), z)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, z) for each in (loss, expected)))


def test_shared_negatives_equal_the_obvious_version_and_skip_the_anchors_own_entry():
    bank = MemoryBank(5, 4)
    z = torch.randn(3, 4, requires_grad=True)
    rows = [4, 0, 2]
    drawn = torch.randint(5, (12,), generator=torch.Generator().manual_seed(1)).tolist()
    assert set(rows) & set(drawn)
    expected = 0
    for anchor, row in zip(z, rows, strict=True):
        critic = (bank.entries @ anchor / anchor.norm() / 0.2).exp()
        expected -= (critic[row] / (critic[row] + sum(critic[j] for j in drawn if j != row))).log()
    expected_gradient = torch.autograd.grad(expected, z)
    generator = torch.Generator().manual_seed(1)
    loss = 3 * softmax_loss(bank.shared_scores(z, torch.tensor(rows), 0.2, 12, generator))
    bank.update(torch.tensor(rows), z)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(torch.autograd.grad(loss, z), expected_gradient)


def test_nce_equals_the_obvious_version():
    scores = torch.randn(5, 1 + 7, dtype=torch.float64, requires_grad=True)
    samples = 40
    p = scores.exp() / (samples * scores.exp().mean().detach())
    match = p / (p + 7 / samples)
    expected = (-match[:, 0].log() - (1 - match[:, 1:]).log().sum(dim=1)).mean()
    loss = NoiseContrastiveLoss(samples)(scores)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, scores) for each in (loss, expected)))


@pytest.mark.parametrize(("momentum", "z"), [(0.99, 0.99 * 10 + 0.01 * 50), (1, 10)])
def test_z_follows_drifting_features_unless_frozen(momentum, z):
    nce = NoiseContrastiveLoss(10, momentum)
    nce(torch.zeros(2, 3))
    nce(torch.full((2, 3), math.log(5)))
    assert nce.log_z.exp().item() == pytest.approx(z)


def test_a_tiny_temperature_and_half_precision_stay_finite():
    z = torch.randn(4, 8).half().requires_grad_()
    scores = MemoryBank(50, 8).scores(z, torch.arange(4), 0.001, 20)
    for loss in (softmax_loss(scores), NoiseContrastiveLoss(50)(scores)):
        assert loss.isfinite()
        assert torch.autograd.grad(loss, z, retain_graph=True)[0].isfinite().all()
