import pytest
import torch

from fairseq_cls.hardware import dropout as module
from fairseq_cls.hardware.dropout import dropout


@pytest.mark.parametrize("p", [0.1, 0.3, 0.9])
def test_each_element_is_dropped_that_often_and_apart_from_the_others(p):
    torch.manual_seed(0)
    masks = torch.stack([dropout(torch.ones(8, 8), p, True).flatten() for _ in range(8000)])
    assert masks.unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    assert (masks.eq(0).float().mean(dim=0) - p).abs().max() < 0.02
    for series in (masks.T, torch.stack([masks[:-1].flatten(), masks[1:].flatten()])):
        assert series.corrcoef().fill_diagonal_(0).abs().max() < 0.06


def test_a_seed_gives_the_same_mask_whatever_came_before(monkeypatch):
    """A resumed training has not seen the largest batch of the one that it carries on."""

    def mask():
        torch.manual_seed(1)
        return dropout(torch.ones(50, 7), 0.5, True)

    monkeypatch.setattr(module, "_noise", {})
    first = mask()
    dropout(torch.ones(3 * 2**20), 0.5, True)
    assert torch.equal(mask(), first)


def test_the_gradient_has_the_same_mask():
    states = torch.ones(9, 5, requires_grad=True)
    (dropped := dropout(states.T, 0.5, True)).sum().backward()
    assert torch.equal(states.grad.T, dropped)


@pytest.mark.parametrize(("p", "train", "left"), [(0.5, False, 6), (0, True, 6), (1, True, 0)])
def test_all_or_nothing(p, train, left):
    assert dropout(torch.ones(6), p, train).tolist() == [left / 6] * 6
