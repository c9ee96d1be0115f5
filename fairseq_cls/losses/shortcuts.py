"""Quicker ways to the results of `transport`, which first look at the values to see if they hold.

Looking is free on a CPU. On a GPU it would stall the queue, so none is taken there.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.backends.cpu import get_cpu_capability
from torch.nn.functional import embedding_bag

from fairseq_cls.losses.transport import (
    Points,
    Transport,
    cost_range,
    epsilon_schedule,
    padding_costs,
)

_SAMPLED_DIMENSIONS = 16
_SMALL_PRODUCT = 1200  # entries, up to which OpenBLAS multiplies without packing
_NEGLIGIBLE = 30  # epsilons of distance, over which e ** -30 of the mass moves
_FLOOR = -86  # as a power of 2. Numbers that underflow are many times slower
_WIDEST_SWING = 22  # as a power of e, so that the floor stays far below every sum


def can_look(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu" and tensor.numel() > 0


def need_no_cleaning(x: Points, y: Points) -> bool:
    """Whether their padding is finite, and centring would save less than a digit."""
    if not can_look(x.places):
        return False
    offset = (y.weights[:, None] @ y.places).square_().sum(dim=(1, 2))
    is_finite = (2 * (x.squared_lengths.sum() + y.squared_lengths.sum())).isfinite()
    return bool(is_finite and (offset <= 0.9 * (y.weights * y.squared_lengths).sum(dim=1)).all())


def small_costs(x: Points, y: Points) -> Tensor | None:
    """`x.costs_to(y)`. With AVX-512, one thread multiplies short sets twice as fast in NumPy."""
    is_small = x.weights.shape[1] * y.weights.shape[1] <= _SMALL_PRODUCT
    suits_numpy = torch.get_num_threads() == 1 and get_cpu_capability() == "AVX512"
    if not (can_look(x.places) and is_small and suits_numpy):
        return None
    with np.errstate(all="ignore"):  # overflowed states give a non-finite loss, as in torch
        products = torch.from_numpy(x.places.detach().numpy() @ y.places.detach().mT.numpy())
    return (x.squared_lengths[:, :, None] + y.squared_lengths[:, None]).sub_(products, alpha=2)


def are_far_apart(points: Points, epsilon: float) -> bool:
    """Then transport onto themselves moves nothing. A few dimensions bound the distances."""
    if not can_look(points.places):
        return False
    part = Points.at(points.places[:, :, :_SAMPLED_DIMENSIONS].contiguous(), points.weights)
    distances = part.costs_to(part).add_(padding_costs(part.weights, part.weights))
    distances.diagonal(dim1=1, dim2=2).fill_(torch.inf)
    return bool(distances.min() > _NEGLIGIBLE * epsilon)


def scaled_transport(
    costs: Tensor, a: Tensor, b: Tensor, epsilon: float, iterations: int
) -> Transport | None:
    """`annealed_transport` with one exponential an iteration, and no search for maxima.

    The last iteration's potentials keep the sums in range, unless epsilon falls too steeply.
    """
    if not can_look(costs):
        return None
    lowest, highest = cost_range(costs, padding := padding_costs(a, b))
    schedule = epsilon_schedule(highest - lowest, epsilon, iterations)
    steepest = (schedule[0] / schedule[1]).max()
    if not steepest * math.log(max(*costs.shape[1:], 3)) <= _WIDEST_SWING:
        return None
    gains, kernel = (lowest - costs).sub_(padding), padding
    a, b = a[:, None], b[:, None]
    f, g = torch.zeros_like(a), torch.zeros_like(b)
    for eps in schedule[1:] * math.log(2):  # in powers of 2, which are quicker
        torch.add(gains, g, out=kernel).add_(f.mT).div_(eps).clamp_(min=_FLOOR).exp2_()
        columns = a @ kernel
        rows = (scales := b / columns) @ kernel.mT
        g.addcmul_(columns.log2_(), eps, value=-1)
        f.addcmul_(rows.log2(), eps, value=-1)
    value = lowest.flatten() + (a * f).sum(dim=(1, 2)) + (b * g).sum(dim=(1, 2))
    return Transport(value, kernel.mul_(scales).mul_((a / rows).mT))


def sparse_product(plan: Tensor, points: Tensor, factors: Tensor) -> Tensor | None:
    """`factors * plan @ points`. At a small epsilon, each row has only a few entries that count."""
    if not can_look(plan):
        return None
    batch, rows, columns = plan.shape
    masses = plan.flatten().numpy()
    (places,) = (~(masses <= torch.finfo(plan.dtype).eps / (rows * columns))).nonzero()
    if len(places) > len(masses) / 4:
        return None
    kept = torch.from_numpy(places)
    pairs, starts = kept // (rows * columns), torch.arange(batch * rows) * columns
    product = embedding_bag(
        pairs * columns + kept % columns,
        points.flatten(0, 1),
        torch.searchsorted(kept, starts),
        mode="sum",
        per_sample_weights=plan.flatten()[kept] * factors.flatten()[pairs],
    )
    return product.view(batch, rows, -1)
