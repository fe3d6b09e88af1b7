import math

import pytest
import torch

from replicate.losses.patches import global_local_loss, same_place_loss


def slow_choice(anchors, candidates, temperature):
    """The mean cross-entropy of picking candidate i for anchor i, one number at a time."""
    total = 0
    for i, anchor in enumerate(anchors):
        critic = [(torch.cosine_similarity(anchor, c, 0) / temperature).exp() for c in candidates]
        total = total - (critic[i] / sum(critic)).log()
    return total / len(anchors)


def slow_same_place(first, second, temperature):
    places = list(zip(first.unbind(1), second.unbind(1), strict=True))
    both = [slow_choice(a, b, temperature) + slow_choice(b, a, temperature) for a, b in places]
    return sum(both) / len(places)


def slow_global_local(whole, local, temperature):
    terms = []
    for scene, anchor in enumerate(whole):
        others = [place for row, places in enumerate(local) if row != scene for place in places]
        for positive in local[scene]:
            terms.append(slow_choice([anchor], [positive, *others], temperature))
    return sum(terms) / len(terms)


@pytest.mark.parametrize(
    ("fast", "slow", "shape"),
    [(same_place_loss, slow_same_place, (5, 3, 4)), (global_local_loss, slow_global_local, (5, 4))],
)
def test_values_and_gradients_equal_the_slow_version(fast, slow, shape):
    torch.manual_seed(0)
    inputs = [torch.randn(s, dtype=torch.float64, requires_grad=True) for s in (shape, (5, 3, 4))]
    losses = [loss(*inputs, 0.3) for loss in (fast, slow)]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, inputs) for loss in losses))


def test_knowing_only_the_place_is_no_better_than_guessing():
    by_place = torch.eye(3).expand(6, 3, 3)
    assert same_place_loss(by_place, by_place, 0.1).item() == pytest.approx(2 * math.log(6))


def test_half_precision_zeros_and_a_tiny_temperature_stay_finite():
    torch.manual_seed(0)
    local = torch.randn(4, 2, 8).half().index_fill(0, torch.tensor([0]), 0).requires_grad_()
    loss = same_place_loss(local, local.flip(0), 1e-3) + global_local_loss(local[:, 0], local, 1e-3)
    assert loss.isfinite() and torch.autograd.grad(loss, local)[0].isfinite().all()


@pytest.mark.parametrize(
    ("first", "second", "temperature", "message"),
    [
        ((1, 3, 4), (1, 3, 4), 0.1, "at least 2"),
        ((5, 3, 4), (5, 2, 4), 0.1, "one shape"),
        ((5, 3, 4), (5, 3, 4), 0.0, "temperature"),
    ],
)
def test_bad_input_is_refused(first, second, temperature, message):
    with pytest.raises(ValueError, match=message):
        same_place_loss(torch.ones(first), torch.ones(second), temperature)
