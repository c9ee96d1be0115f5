"""The Sinkhorn divergence between two sets of decoder states."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

# Annealing falls at least this far, relative to the spread of the costs, so that a large
# epsilon is reached early and the remaining iterations converge on it.
_LEAST_DESCENT = 1e-4


class SinkhornResult(NamedTuple):
    value: Tensor
    """(B,) the divergence of each pair, in fp32 or wider."""
    marginal_error: Tensor
    """(B,) the share of mass, 0 to 1, that the plan delivers wrongly; 0 at convergence."""


def sinkhorn_divergence(
    student: Tensor,
    teacher: Tensor,
    student_mask: Tensor,
    teacher_mask: Tensor,
    epsilon: float = 0.0025,
    *,
    iterations: int = 14,
    solver: Literal["annealed", "exact"] = "annealed",
) -> SinkhornResult:
    """Debiased transport cost between two summaries' states (Nguyen and Luu 2022, eq. 7).

        S(a, b) = OT(a, b) - OT(a, a) / 2 - OT(b, b) / 2

    Real tokens weigh equally, and the cost is the squared Euclidean distance, not halved. A pair
    with no real token on one side has the value 0.

    Args:
        student, teacher: (B, S, D) and (B, T, D). Only `student` gets a gradient.
        student_mask, teacher_mask: (B, S) and (B, T), True on real tokens.
        epsilon: the entropic regularisation, in units of the cost.
        iterations: Sinkhorn updates. Unlike the paper's, they lower epsilon as they go.
        solver: "exact" solves the limit of epsilon = 0 on the CPU, one pair at a time.
    """
    _check_arguments(student, teacher, student_mask, teacher_mask, epsilon, iterations, solver)
    student_mask, teacher_mask = student_mask.bool(), teacher_mask.bool()
    both_real = student_mask.any(dim=1) & teacher_mask.any(dim=1)
    dtype = torch.promote_types(student.dtype, torch.float32)

    with torch.autocast(student.device.type, enabled=False):
        x = torch.where(student_mask[..., None], student.to(dtype), 0)
        y = torch.where(teacher_mask[..., None], teacher.detach().to(dtype), 0)
        a, b = _uniform_weights(student_mask, dtype), _uniform_weights(teacher_mask, dtype)
        # Distances ignore a common shift, and lose fewer digits near the origin.
        centre = b[:, None] @ y
        x, y = x - centre, y - centre

        if solver == "exact":
            value = _exact_transport(_costs(x, y), a, b)  # both self terms are 0
            error = torch.zeros_like(value)
        else:
            across, error = _annealed_transport(_costs(x, y), a, b, epsilon, iterations)
            own, _ = _annealed_transport(_costs(x, x.detach()), a, a, epsilon, iterations)
            other, _ = _annealed_transport(_costs(y, y), b, b, epsilon, iterations)
            # OT(a, a) is symmetric, so half its gradient is the whole gradient through one side.
            value = across - own + (own.detach() - other) / 2
    return SinkhornResult(value * both_real, error * both_real)


def _uniform_weights(mask: Tensor, dtype: torch.dtype) -> Tensor:
    # A row with no real token borrows its padding, so that the solver meets no 0 / 0.
    weights = (mask | ~mask.any(dim=1, keepdim=True)).to(dtype)
    return weights / weights.sum(dim=1, keepdim=True)


def _costs(x: Tensor, y: Tensor) -> Tensor:
    lengths = x.square().sum(dim=2)[:, :, None] + y.square().sum(dim=2)[:, None]
    return torch.baddbmm(lengths, x, y.mT, alpha=-2)


def _annealed_transport(
    costs: Tensor, a: Tensor, b: Tensor, epsilon: float, iterations: int
) -> tuple[Tensor, Tensor]:
    """Entropic transport (eq. 8) and its marginal error, by Sinkhorn updates in the log domain."""
    with torch.no_grad():
        log_a, log_b = a.log()[:, :, None], b.log()[:, None]
        f = torch.zeros_like(log_a)
        for eps in _epsilon_schedule(costs, (log_a + log_b).isinf(), epsilon, iterations):
            g = -eps * (log_a + (f - costs) / eps).logsumexp(dim=1, keepdim=True)
            scores = log_b + (g - costs) / eps
            f = -eps * scores.logsumexp(dim=2, keepdim=True)
        value = (a * f[:, :, 0]).sum(dim=1) + (b * g[:, 0]).sum(dim=1)
        plan = a[:, :, None] * scores.softmax(dim=2)
        error = (plan.sum(dim=1) - b).abs().sum(dim=1) / 2
    # At convergence the gradient is the plan times the cost's gradient: nothing is unrolled.
    moved = (plan * costs).sum(dim=(1, 2))
    return value + (moved - moved.detach()), error


def _epsilon_schedule(costs: Tensor, padding: Tensor, epsilon: float, iterations: int) -> Tensor:
    """(iterations, B, 1, 1), falling from each pair's own spread of costs to `epsilon`."""
    highest = costs.masked_fill(padding, -torch.inf).amax(dim=(1, 2), keepdim=True)
    lowest = costs.masked_fill(padding, torch.inf).amin(dim=(1, 2), keepdim=True)
    spread = (highest - lowest).clamp(min=epsilon)
    descent = (epsilon / spread).clamp(max=_LEAST_DESCENT)
    steps = torch.arange(1, iterations + 1, dtype=costs.dtype, device=costs.device)
    return (spread * descent ** (steps / iterations).view(-1, 1, 1, 1)).clamp(min=epsilon)


def _exact_transport(costs: Tensor, a: Tensor, b: Tensor) -> Tensor:
    import ot  # slow to import, and only this solver needs it

    # Overflowed states must give a non-finite loss, which the trainer handles, and not a crash.
    finite = costs.detach().nan_to_num(0, 0, 0).double().cpu()
    plans = torch.zeros_like(finite)
    for plan, cost, real in zip(plans, finite, (a[:, :, None] * b[:, None] > 0).cpu(), strict=True):
        between_real = cost[real].view(int(real.any(dim=1).sum()), -1).numpy()
        plan[real] = torch.from_numpy(ot.emd([], [], between_real, numItermax=10**8)).flatten()
    return (plans.to(costs) * costs).sum(dim=(1, 2))


def _check_arguments(
    student: Tensor,
    teacher: Tensor,
    student_mask: Tensor,
    teacher_mask: Tensor,
    epsilon: float,
    iterations: int,
    solver: str,
) -> None:
    if student.dim() != 3 or teacher.dim() != 3 or student.shape[::2] != teacher.shape[::2]:
        raise ValueError(
            "student and teacher must be (B, S, D) and (B, T, D), "
            f"not {tuple(student.shape)} and {tuple(teacher.shape)}"
        )
    if student_mask.shape != student.shape[:2] or teacher_mask.shape != teacher.shape[:2]:
        raise ValueError(
            f"the masks must be {tuple(student.shape[:2])} and {tuple(teacher.shape[:2])}, "
            f"not {tuple(student_mask.shape)} and {tuple(teacher_mask.shape)}"
        )
    if solver not in ("annealed", "exact"):
        raise ValueError(f"solver must be 'annealed' or 'exact', not {solver!r}")
    if solver == "annealed" and not (epsilon > 0 and iterations > 0):
        raise ValueError(f"epsilon and iterations must be above 0, not {epsilon} and {iterations}")
