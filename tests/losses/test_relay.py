"""The losses of gen_attn_teach."""

import math

import pytest
import torch

from fairseq_cls.losses import relay_attention
from fairseq_cls.losses.generation import generation_loss
from fairseq_cls.losses.relay import attention_distance, relay_densely


def plain_relay(attention, alignment, source_length, k):
    target = torch.zeros(*attention.shape[:2], source_length, dtype=attention.dtype)
    for row, positions in enumerate(alignment.tolist()):
        for step, weights in enumerate(attention[row].tolist()):
            aligned = [j for j, position in enumerate(positions) if position >= 0]
            picks = sorted(aligned, key=lambda j: -weights[j])[:k]
            for j in picks:
                target[row, step, positions[j]] += 1 / len(picks)
    return target


def test_a_worked_example():
    # The teacher's favourite is the end mark, which is never picked. Next come 0, 3 and 1.
    # 0 and 3 are both translated at position 2, which gets 2/3; 1 is translated at 0.
    attention = torch.tensor([[[0.25, 0.15, 0.05, 0.20, 0.35]]])
    target = relay_attention(attention, torch.tensor([[2, 0, 1, 2, -1]]), source_length=4, k=3)
    torch.testing.assert_close(target, torch.tensor([[[1 / 3, 0, 2 / 3, 0]]]))


def test_fewer_than_k_positions_share_the_mass_and_none_give_nothing():
    alignment = torch.tensor([[1, -1, 0], [-1, -1, -1]])
    target = relay_attention(torch.tensor([0.0, 1.0, 0.0]).expand(2, 1, 3), alignment, 2)
    assert target.tolist() == [[[0.5, 0.5]], [[0, 0]]]


@pytest.mark.parametrize("seed", range(25))
def test_it_equals_a_plain_loop(seed):
    generator = torch.Generator().manual_seed(seed)
    rows, steps, document, source, k = torch.randint(1, 9, (5,), generator=generator).tolist()
    attention = torch.rand(rows, steps, document, generator=generator, dtype=torch.float64)
    alignment = torch.randint(-2, source, (rows, document), generator=generator).clamp(min=-1)
    target = relay_attention(attention.requires_grad_(), alignment, source, k)
    torch.testing.assert_close(target, plain_relay(attention.detach(), alignment, source, k))
    assert not target.requires_grad


def test_half_precision_is_widened():
    attention = torch.tensor([[[0.5, 0.3, 0.2]]], dtype=torch.half)
    assert relay_attention(attention, torch.tensor([[0, 1, 2]]), 3)[0, 0, 0] == torch.tensor(1 / 3)


@pytest.mark.parametrize(
    ("alignment", "k", "cause"),
    [([[0, 3]], 4, "position 3"), ([[0, 1, 2]], 4, r"\(1, 3\)"), ([[0, 1]], 0, "k is 0")],
)
def test_arguments_that_would_shift_the_relay_are_refused(alignment, k, cause):
    with pytest.raises(ValueError, match=cause):
        relay_attention(torch.ones(1, 1, 2), torch.tensor(alignment), 3, k)


def test_the_dense_relay_is_the_product_scaled_to_sum_to_1():
    # 0.75 * (0.8, 0) + 0.25 * (0.2, 0.6) = (0.65, 0.15), of a total of 0.8.
    translator = torch.tensor([[[0.8, 0.0], [0.2, 0.6]], [[0, 0], [0, 0]]])
    target = relay_densely(torch.tensor([0.75, 0.25]).expand(2, 1, 2), translator)
    torch.testing.assert_close(target, torch.tensor([[[0.65 / 0.8, 0.15 / 0.8]], [[0, 0]]]))


def test_the_distance_is_one_norm_for_each_position_with_a_finite_gradient_at_0():
    student = torch.tensor([[[0.7, 0.3], [1.0, 0.0], [0.5, 0.5]]], requires_grad=True)
    distance = attention_distance(student, torch.tensor([[[0.0, 1.0], [1.0, 0.0], [0.0, 0.0]]]))
    distance.sum().backward()
    torch.testing.assert_close(distance, torch.tensor([[0.7 * math.sqrt(2), 0, 0]]))
    unit = math.sqrt(0.5)
    torch.testing.assert_close(student.grad, torch.tensor([[[unit, -unit], [0, 0], [0, 0]]]))


def test_generation_is_cross_entropy_under_the_teacher_and_its_kl_vanishes():
    student, teacher = torch.tensor([[0.5, 0.5], [0.25, 0.75]]), torch.tensor([[1.0, 3.0]] * 2)
    loss = generation_loss(student.log(), teacher.log())  # the teacher says 1/4 and 3/4
    entropy = 0.25 * math.log(4) + 0.75 * math.log(4 / 3)
    assert loss.cross_entropy.tolist() == pytest.approx([math.log(2), entropy])
    assert loss.kl.tolist() == pytest.approx([math.log(2) - entropy, 0], abs=1e-6)
