"""The Sinkhorn divergence between two sets of decoder states."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fairseq_cls.losses import shortcuts
from fairseq_cls.losses.transport import (
    Points,
    Transport,
    annealed_together,
    annealed_transport,
    exact_transport,
)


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

    x = Points.at(student.to(dtype), _uniform_weights(student_mask, dtype))
    y = Points.at(teacher.detach().to(dtype), _uniform_weights(teacher_mask, dtype))
    with torch.autocast(student.device.type, enabled=False):
        if not shortcuts.need_no_cleaning(x, y):
            real = y.places.where(teacher_mask[..., None], 0)
            # Distances ignore a common shift, and lose fewer digits near the origin.
            centre = y.weights[:, None] @ real
            x = Points.at(x.places.where(student_mask[..., None], 0) - centre, x.weights)
            y = Points.at(real - centre, y.weights)
        divergence: Callable[..., tuple[Tensor, Tensor]] = _Divergence.apply
        value, error = divergence(x.places, x, y, epsilon, iterations, solver)
    return SinkhornResult(value * both_real, error * both_real)


class _Divergence(torch.autograd.Function):
    """At convergence the gradient is the plan times the cost's gradient: nothing is unrolled."""

    @staticmethod
    def forward(
        ctx: Any, places: Tensor, x: Points, y: Points, epsilon: float, iterations: int, solver: str
    ) -> tuple[Tensor, Tensor]:
        """`places` are those of `x`, which autograd would not find in there."""
        if solver == "exact":  # both self terms are 0
            (value, plan), own_plan = exact_transport(x.costs_to(y), x.weights, y.weights), None
            error = torch.zeros_like(value)
        else:
            (across, plan), (own, own_plan), other = _transports(x, y, epsilon, iterations)
            value = across - (own + other) / 2
            error = (plan.sum(dim=1) - y.weights).abs().sum(dim=1) / 2
        ctx.save_for_backward(places, y.places, x.weights, plan, own_plan)
        ctx.mark_non_differentiable(error)
        return value, error

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, outer: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        """2 * (where the own plan takes a point, less where the plan across takes it).

        OT(a, a) is symmetric, so half its gradient is the whole gradient through one side.
        """
        x, y, a, plan, own_plan = ctx.saved_tensors
        factors = 2 * outer[:, None, None]
        with torch.autocast(x.device.type, enabled=False):
            gradient = shortcuts.sparse_product(plan, y, -factors)
            if gradient is None:
                gradient = (plan * -factors) @ y
            if own_plan is None:
                gradient.addcmul_(x, factors * a[:, :, None])
            else:
                gradient.baddbmm_(own_plan * factors, x)
        return gradient, *[None] * 5


def _transports(
    x: Points, y: Points, epsilon: float, iterations: int
) -> tuple[Transport, tuple[Tensor, Tensor | None], Tensor]:
    """From x to y, from x to x, and the value from y to y."""
    if not shortcuts.can_look(x.places):
        across, own, other = annealed_together([(x, y), (x, x), (y, y)], epsilon, iterations)
        return across, own, other.value

    def solve(start: Points, end: Points) -> Transport:
        if (costs := shortcuts.small_costs(start, end)) is None:
            costs = start.costs_to(end)
        problem = costs, start.weights, end.weights, epsilon, iterations
        return shortcuts.scaled_transport(*problem) or annealed_transport(*problem)

    def onto_themselves(points: Points) -> tuple[Tensor, Tensor | None]:
        """With no plan if each stays where it is."""
        if shortcuts.are_far_apart(points, epsilon):
            return -epsilon * points.weights.xlogy(points.weights).sum(dim=1), None
        return solve(points, points)

    return solve(x, y), onto_themselves(x), onto_themselves(y)[0]


def _uniform_weights(mask: Tensor, dtype: torch.dtype) -> Tensor:
    # A row with no real token borrows its padding, so that the solver meets no 0 / 0.
    weights = (mask | ~mask.any(dim=1, keepdim=True)).to(dtype)
    return weights / weights.sum(dim=1, keepdim=True)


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
