"""Optimal transport between weighted points, on any device. Nothing here has a gradient."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

# Annealing falls at least this far, relative to the spread of the costs, so that a large
# epsilon is reached early and the remaining iterations converge on it.
_LEAST_DESCENT = 1e-4
_LOG_OF_NOTHING = -1e16  # finite, so that a row of padding can be normalised like any other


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
    squared_lengths: Tensor

    @classmethod
    def at(cls, places: Tensor, weights: Tensor) -> "Points":
        return cls(places, weights, torch.linalg.vector_norm(places.detach(), dim=2).square_())

    def costs_to(self, others: "Points") -> Tensor:
        """(B, S, T) squared distances."""
        lengths = self.squared_lengths[:, :, None] + others.squared_lengths[:, None]
        return lengths.baddbmm_(self.places, others.places.mT, alpha=-2)


def annealed_transport(
    costs: Tensor, a: Tensor, b: Tensor, epsilon: float, iterations: int
) -> Transport:
    """Entropic transport (eq. 8), by Sinkhorn updates of the plan's logarithm.

    That is log(a b) + (f + g - costs) / epsilon, so each update is one normalisation. It never
    looks at a value, so a GPU never waits for the host.
    """
    lowest, highest = cost_range(costs, padding_costs(a, b))
    schedule = epsilon_schedule(highest - lowest, epsilon, iterations)
    a, b = a[:, :, None], b[:, None]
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


def padding_costs(a: Tensor, b: Tensor) -> Tensor:
    """(B, S, T) 0 between real points, and otherwise infinite."""
    rows, columns = (torch.zeros_like(w).masked_fill_(w == 0, torch.inf) for w in (a, b))
    return rows[:, :, None] + columns[:, None]


def cost_range(costs: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
    """(B, 1, 1) each."""
    lowest = (costs + padding).amin(dim=(1, 2), keepdim=True)
    return lowest, (costs - padding).amax(dim=(1, 2), keepdim=True)


def epsilon_schedule(spread: Tensor, epsilon: float, iterations: int) -> Tensor:
    """(1 + iterations, B, 1, 1), falling from each pair's own spread of costs to `epsilon`."""
    spread = spread.clamp(min=epsilon)
    descent = (epsilon / spread).clamp(max=_LEAST_DESCENT)
    steps = torch.arange(iterations + 1, dtype=spread.dtype, device=spread.device)
    return (spread * descent ** (steps / iterations).view(-1, 1, 1, 1)).clamp(min=epsilon)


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
