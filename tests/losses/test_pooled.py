"""The pooled distances."""

import math

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cosine, sqeuclidean

from fairseq_cls.defaults import DISTANCES
from fairseq_cls.losses.pooled import pooled_distance

POOLED_DISTANCES = DISTANCES[1:]


def test_a_worked_example():
    student = torch.tensor([[[2.0, 0], [0, -2], [99, 99]]])  # mean (1, -1), max (2, 0)
    teacher = torch.tensor([[[1.0, 1]]])
    masks = torch.tensor([[True, True, False]]), torch.tensor([[True]])
    found = [pooled_distance(student, teacher, *masks, kind).item() for kind in POOLED_DISTANCES]
    assert found == pytest.approx([1, (0 + 4) / 2, 1 - 1 / math.sqrt(2), (1 + 1) / 2])


@pytest.mark.parametrize("kind", POOLED_DISTANCES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_each_row_agrees_with_scipy_whatever_the_padding_holds(kind, dtype):
    torch.manual_seed(1)
    lengths = torch.tensor([5, 1, 3, 2]), torch.tensor([2, 7, 4, 0])
    masks = [torch.arange(each.max()) < each[:, None] for each in lengths]
    student, teacher = (
        (100 * torch.randn(*mask.shape, 6))
        .where(mask[..., None], math.nan)
        .to(dtype)
        .requires_grad_()
        for mask in masks
    )
    found = pooled_distance(student, teacher, *masks, kind)
    pool = np.mean if kind.startswith("mean") else np.max
    for row in range(3):
        a, b = (
            pool(s[row][m[row]].detach().double().numpy(), axis=0)
            for s, m in zip((student, teacher), masks, strict=True)
        )
        expected = cosine(a, b) if kind.endswith("cosine") else sqeuclidean(a, b) / 6
        assert found[row].item() == pytest.approx(expected, rel=1e-4)
    assert found[3] == 0
    found.sum().backward()
    assert teacher.grad is None
    assert student.grad.isfinite().all()
    assert not student.grad[~masks[0]].any()
