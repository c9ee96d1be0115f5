"""Optimal transport between weighted points, on any device. Nothing here has a gradient."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn.functional import pad

# Annealing falls at least this far, relative to the spread of the costs, so that a large
# epsilon is reached early and the remaining iterations converge on it.
_LEAST_DESCENT = 1e-4
_LOG_OF_NOTHING = -1e16  # finite, so that a row of padding can be normalised like any other
_NEGLIGIBLE = 30  # epsilons of distance, over which e ** -30 of the mass moves
_SAMPLED_DIMENSIONS = 16


class Transport(NamedTuple):
    value: Tensor
    """(B,)"""
    plan: Tensor
    """(B, S, T), whose rows sum to the first points' weights."""


class Points(NamedTuple):
    places: Tensor
    """(B, S, D)"""
    weights: Tensor
    """(B, S), 0 on padding."""

    def costs_to(self, others: "Points") -> Tensor:
        """(B, S, T) squared distances."""
        ours, theirs = (vector_norm(each.places, dim=2).square_() for each in (self, others))
        lengths: Tensor = ours[:, :, None] + theirs[:, None]
        return lengths.baddbmm_(self.places, others.places.mT, alpha=-2)


def annealed_transport(
    costs: Tensor, a: Tensor, b: Tensor, epsilon: float, iterations: int
) -> Transport:
    """Entropic transport (eq. 8), by Sinkhorn updates of the plan's logarithm.

    That is log(a b) + (f + g - costs) / epsilon, so each update is one normalisation. It never
    looks at a value, so a GPU never waits for the host.
    """
    a, b = a[:, :, None], b[:, None]
    is_padding = a * b == 0
    lowest = costs.masked_fill(is_padding, torch.inf).amin(dim=(1, 2), keepdim=True)
    highest = costs.masked_fill(is_padding, -torch.inf).amax(dim=(1, 2), keepdim=True)
    schedule = _epsilon_schedule(highest - lowest, epsilon, iterations)
    log_a, log_b = (weights.log().clamp_(min=_LOG_OF_NOTHING) for weights in (a, b))
    independent = log_a + log_b
    log_plan = independent.addcdiv(lowest - costs, schedule[0])
    for cooling in schedule[:-1] / schedule[1:]:
        log_plan = independent.lerp(log_plan, cooling).log_softmax(dim=1).add_(log_b)
        log_plan = log_plan.log_softmax(dim=2).add_(log_a)
    potentials = costs.addcmul(log_plan - independent, schedule[-1])
    return Transport((a * b * potentials).sum(dim=(1, 2)), log_plan.exp_())


def annealed_together(
    pairs: Sequence[tuple[Points, Points]], epsilon: float, iterations: int
) -> list[Transport]:
    """As one padded batch, since a GPU takes longer to start each step than to do it."""
    all_costs = [start.costs_to(end) for start, end in pairs]
    size = max(length for costs in all_costs for length in costs.shape[1:])

    def stacked(tensors: Iterable[Tensor]) -> Tensor:
        return torch.cat([_padded(each, size) for each in tensors])

    a, b = (stacked(points.weights for points in side) for side in zip(*pairs, strict=True))
    whole = annealed_transport(stacked(all_costs), a, b, epsilon, iterations)
    values, plans = (each.tensor_split(len(pairs)) for each in whole)
    return [
        Transport(value, plan[:, : costs.size(1), : costs.size(2)])
        for value, plan, costs in zip(values, plans, all_costs, strict=True)
    ]


def _padded(batch: Tensor, size: int) -> Tensor:
    margins = [margin for length in batch.shape[:0:-1] for margin in (0, size - length)]
    return pad(batch, margins) if any(margins) else batch


def _epsilon_schedule(spread: Tensor, epsilon: float, iterations: int) -> Tensor:
    """(1 + iterations, B, 1, 1), falling from each pair's own spread of costs to `epsilon`."""
    spread = spread.clamp(min=epsilon)
    descent = (epsilon / spread).clamp(max=_LEAST_DESCENT)
    steps = torch.arange(iterations + 1, dtype=spread.dtype, device=spread.device)
    return (spread * descent ** (steps / iterations).view(-1, 1, 1, 1)).clamp(min=epsilon)


def are_far_apart(points: Points, epsilon: float) -> bool:
    """Whether transport onto themselves moves nothing. A few dimensions bound the distances."""
    part = Points(points.places[:, :, :_SAMPLED_DIMENSIONS].contiguous(), points.weights)
    are_two = (points.weights[:, :, None] * points.weights[:, None]).triu_(diagonal=1) > 0
    are_near = are_two & (part.costs_to(part) <= _NEGLIGIBLE * epsilon)
    return points.places.numel() > 0 and not are_near.any()


def staying_in_place(points: Points, epsilon: float) -> Transport:
    """The plan that moves nothing, which costs only its entropy."""
    weights = points.weights
    return Transport(-epsilon * weights.xlogy(weights).sum(dim=1), weights.diag_embed())


def exact_transport(costs: Tensor, a: Tensor, b: Tensor) -> Transport:
    import ot  # slow to import, and only this solver needs it

    # Overflowed states must give a non-finite loss, which the trainer handles, and not a crash.
    finite = costs.nan_to_num(0, 0, 0).double().cpu()
    plans = torch.zeros_like(finite)
    for plan, cost, real in zip(plans, finite, (a[:, :, None] * b[:, None] > 0).cpu(), strict=True):
        between_real = cost[real].view(int(real.any(dim=1).sum()), -1).numpy()
        plan[real] = torch.from_numpy(ot.emd([], [], between_real, numItermax=10**8)).flatten()
    plans = plans.to(costs)
    return Transport((plans * costs).sum(dim=(1, 2)), plans)
