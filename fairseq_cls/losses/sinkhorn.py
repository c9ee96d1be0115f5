"""The Sinkhorn divergence between two sets of decoder states."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fairseq_cls.losses import transport
from fairseq_cls.losses.transport import Points, Transport

EPSILON, ITERATIONS = 0.0025, 14
"""The paper's."""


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
    epsilon: float = EPSILON,
    *,
    iterations: int = ITERATIONS,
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

    a, b = _uniform_weights(student_mask, dtype), _uniform_weights(teacher_mask, dtype)
    student = student.to(dtype).where(student_mask[..., None], 0)
    teacher = teacher.detach().to(dtype).where(teacher_mask[..., None], 0)
    with torch.autocast(student.device.type, enabled=False):
        # Distances ignore a common shift, and lose fewer digits near the origin.
        centre = b[:, None] @ teacher
        x, y = Points(student.sub_(centre), a), Points(teacher.sub_(centre), b)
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
        if solver == "exact":
            across = transport.exact_transport(x.costs_to(y), x.weights, y.weights)
            own, other = (
                transport.staying_in_place(x, epsilon=0),
                transport.staying_in_place(y, epsilon=0),
            )
            error = torch.zeros_like(across.value)
        else:
            across, own, other = _transports(x, y, epsilon, iterations)
            error = (across.plan.sum(dim=1) - y.weights).abs().sum(dim=1) / 2
        ctx.save_for_backward(places, y.places, across.plan, own.plan)
        ctx.mark_non_differentiable(error)
        return across.value - (own.value + other.value) / 2, error

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, outer: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        """2 * (where the own plan takes a point, less where the plan across takes it).

        OT(a, a) is symmetric, so half its gradient is the whole gradient through one side.
        """
        x, y, plan, own_plan = ctx.saved_tensors
        factors = 2 * outer[:, None, None]
        with torch.autocast(x.device.type, enabled=False):
            gradient = ((own_plan * factors) @ x).baddbmm_(plan * factors, y, alpha=-1)
        return gradient, *[None] * 5


def _transports(x: Points, y: Points, epsilon: float, iterations: int) -> list[Transport]:
    """From x to y, from x to x, and from y to y."""
    # Skipping the last two saves 2% to 4% of an update on a CPU. A GPU would wait for the check.
    if (
        x.places.is_cpu
        and transport.are_far_apart(x, epsilon)
        and transport.are_far_apart(y, epsilon)
    ):
        across = transport.annealed_transport(
            x.costs_to(y), x.weights, y.weights, epsilon, iterations
        )
        return [
            across,
            transport.staying_in_place(x, epsilon),
            transport.staying_in_place(y, epsilon),
        ]
    return transport.annealed_together([(x, y), (x, x), (y, y)], epsilon, iterations)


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
