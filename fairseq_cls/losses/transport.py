"""Optimal transport between weighted points, on any device. Nothing here has a gradient."""

from typing import NamedTuple

import torch
from torch import Tensor

# Annealing falls at least this far, relative to the spread of the costs, so that a large
# epsilon is reached early and the remaining iterations converge on it.
_LEAST_DESCENT = 1e-4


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
    """Entropic transport (eq. 8), by Sinkhorn updates in the log domain.

    It never looks at a value, so a GPU never waits for the host.
    """
    log_a, log_b = a.log()[:, :, None], b.log()[:, None]
    f, (lowest, highest) = torch.zeros_like(log_a), cost_range(costs, padding_costs(a, b))
    for eps in epsilon_schedule(highest - lowest, epsilon, iterations)[1:]:
        g = -eps * (log_a + (f - costs) / eps).logsumexp(dim=1, keepdim=True)
        scores = log_b + (g - costs) / eps
        f = -eps * scores.logsumexp(dim=2, keepdim=True)
    value = (a * f[:, :, 0]).sum(dim=1) + (b * g[:, 0]).sum(dim=1)
    return Transport(value, a[:, :, None] * scores.softmax(dim=2))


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
