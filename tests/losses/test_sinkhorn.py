import math
from unittest import mock

import ot
import pytest
import torch
from geomloss import SamplesLoss
from torch.nn.functional import cosine_similarity, layer_norm
from torch.testing import assert_close

from fairseq_cls.losses import sinkhorn_divergence, transport
from support import GPU

both_solvers = pytest.mark.parametrize("solver", ["annealed", "exact"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def divergence(x, y, **options):
    """Of one unpadded pair."""
    masks = (torch.ones(1, len(points), dtype=torch.bool) for points in (x, y))
    return sinkhorn_divergence(x[None], y[None], *masks, **options).value[0]


def with_gradient(function, x, *others, **options):
    x = x.clone().requires_grad_()
    value = function(x, *others, **options)
    return value.detach(), torch.autograd.grad(value.sum(), x)[0]


def uniform(points):
    return torch.full((len(points),), 1 / len(points), dtype=points.dtype)


def pot_exact(x, y):
    return ot.emd2(uniform(x), uniform(y), ot.dist(x, y))


def pot_divergence(x, y, epsilon):
    """Differentiated through every one of POT's iterations."""

    def transport(u, v):
        a, b, costs = uniform(u), uniform(v), ot.dist(u, v)
        plan = ot.sinkhorn(a, b, costs, epsilon, method="sinkhorn_log", stopThr=1e-12)
        return (plan * (costs + epsilon * (plan / a.outer(b)).log())).sum()

    return transport(x, y) - transport(x, x) / 2 - transport(y, y) / 2


def geomloss_divergence(x, y, epsilon, **options):
    # GeomLoss halves the cost, and its epsilon is the square of its blur.
    return 2 * SamplesLoss(blur=math.sqrt(epsilon / 2), backend="tensorized", **options)(x, y)


@both_solvers
def test_one_point_against_two(solver):
    # Half the mass moves 1 and half moves 3: (1 + 9) / 2. The pull is 2 * (0 - 2).
    x, y = torch.tensor([[0.0]]), torch.tensor([[1.0], [3.0]])
    value, gradient = with_gradient(divergence, x, y, epsilon=0.01, solver=solver)
    # The teacher's own term is the entropy of keeping two points in place: epsilon * log 2.
    assert value.item() == pytest.approx(5 - (solver == "annealed") * 0.01 * math.log(2) / 2)
    assert gradient.item() == pytest.approx(-4)


@pytest.mark.parametrize("epsilon", [2.0, 8.0])
def test_converged_value_and_gradient_equal_pot(epsilon):
    x, y = torch.randn(5, 3).double(), torch.randn(8, 3).double()
    ours = with_gradient(divergence, x, y, epsilon=epsilon, iterations=400)
    assert_close(ours, with_gradient(pot_divergence, x, y, epsilon), atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("epsilon", [0.5, 2.0])
def test_converged_value_and_gradient_equal_geomloss(epsilon):
    x, y = torch.randn(6, 4).double(), torch.randn(9, 4).double()
    ours = with_gradient(divergence, x, y, epsilon=epsilon, iterations=400)
    theirs = with_gradient(geomloss_divergence, x, y, epsilon, scaling=0.999)
    assert_close(ours, theirs, atol=2e-3, rtol=1e-3)


def test_exact_value_and_gradient_equal_pot():
    x, y = torch.randn(7, 16).double(), torch.randn(11, 16).double()
    assert_close(with_gradient(divergence, x, y, solver="exact"), with_gradient(pot_exact, x, y))


@pytest.mark.parametrize("lengths", [(19, 19), (69, 97), (133, 227)])
def test_defaults_are_near_exact_and_no_further_than_geomloss(lengths):
    ours, theirs = [], []
    for _ in range(4):
        x, y = (layer_norm(torch.randn(length, 768), [768]) for length in lengths)
        exact_value, exact = with_gradient(divergence, x, y, solver="exact")
        value, gradient = with_gradient(divergence, x, y)
        assert value.item() == pytest.approx(exact_value.item(), rel=3e-3)
        peer = with_gradient(geomloss_divergence, x, y, 0.0025)[1]
        ours.append(cosine_similarity(gradient.flatten(), exact.flatten(), dim=0))
        theirs.append(cosine_similarity(peer.flatten(), exact.flatten(), dim=0))
    assert sum(ours) / 4 > max(0.9, sum(theirs) / 4)


@both_solvers
def test_gradient_equals_finite_differences(solver):
    x, y = torch.randn(3, 2).double().requires_grad_(), torch.randn(4, 2).double()
    options = {"epsilon": 2.0, "iterations": 200, "solver": solver}
    assert torch.autograd.gradcheck(lambda x: divergence(x, y, **options), x)


@both_solvers
def test_a_near_copy_is_not_negative_and_a_copy_is_zero(solver):
    for _ in range(10):
        x, noise = torch.randn(20, 64), 0.01 * torch.randn(20, 64)
        moved = noise.square().sum(dim=1).mean().item()
        assert divergence(x + noise, x, solver=solver).item() == pytest.approx(moved, abs=1e-4)
        value, gradient = with_gradient(divergence, x, x, solver=solver)
        assert abs(value) < 1e-4
        assert gradient.abs().max() < 1e-6


@both_solvers
@pytest.mark.parametrize("filler", [0.0, 1e30, math.nan, math.inf])
def test_padding_and_batch_mates_change_nothing(solver, filler):
    pairs = [(torch.randn(3, 8), torch.randn(7, 8)), (30 * torch.randn(7, 8), torch.randn(3, 8))]
    student, teacher = torch.full((2, 7, 8), filler), torch.full((2, 9, 8), filler)
    student_mask, teacher_mask = torch.zeros(2, 7).bool(), torch.zeros(2, 9).bool()
    for row, (x, y) in enumerate(pairs):
        student[row, : len(x)], student_mask[row, : len(x)] = x, True
        teacher[row, -len(y) :], teacher_mask[row, -len(y) :] = y, True  # padded on the left

    def batched(student):
        return sinkhorn_divergence(
            student, teacher, student_mask, teacher_mask, solver=solver
        ).value

    values, gradient = with_gradient(batched, student)
    for row, (x, y) in enumerate(pairs):
        alone, alone_gradient = with_gradient(divergence, x, y, solver=solver)
        assert_close(values[row], alone)
        assert_close(gradient[row, : len(x)], alone_gradient, atol=1e-2, rtol=1e-2)
    assert not gradient[~student_mask].any()


@both_solvers
def test_the_same_single_vector(solver):
    point = torch.tensor([[0.5, -3.0]])
    value, gradient = with_gradient(divergence, point, point, solver=solver)
    assert value == 0
    assert gradient.tolist() == [[0, 0]]


@both_solvers
@pytest.mark.parametrize("empty", [0, 1])
def test_a_side_with_no_tokens_adds_nothing(solver, empty):
    teacher, masks = torch.randn(2, 3, 4), torch.ones(2, 2, 3).bool()
    masks[empty, 0] = False
    value, gradient = with_gradient(
        lambda x: sinkhorn_divergence(x, teacher, *masks, solver=solver).value, torch.randn(2, 3, 4)
    )
    assert value[0] == 0 < value[1]
    assert not gradient[0].any()
    assert gradient[1].abs().sum() > 0


@both_solvers
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_states_are_computed_in_fp32(solver, dtype):
    x, y = (30 * torch.randn(length, 768).to(dtype) for length in (5, 6))  # costs overflow fp16
    with torch.autocast("cpu", dtype=dtype):
        value, gradient = with_gradient(divergence, x, y, solver=solver)
    assert_close(value, divergence(x.float(), y.float(), solver=solver))
    assert gradient.isfinite().all()


@both_solvers
def test_overflowed_states_give_a_non_finite_loss_and_no_crash(solver):
    assert not divergence(torch.full((2, 3), math.inf), torch.randn(4, 3), solver=solver).isfinite()


def test_random_clouds_keep_the_properties_of_a_divergence():
    for _ in range(25):
        length, other, width = torch.randint(1, 12, (3,)).tolist()
        x, y = torch.randn(length, width).double(), torch.randn(other, width).double()
        options = {"epsilon": 2.0, "iterations": 100}
        value = divergence(x, y, **options)
        assert value > 0
        for same in [(y, x), (x[torch.randperm(length)], y), (x + 100, y + 100)]:
            assert_close(divergence(*same, **options), value, atol=1e-4, rtol=1e-4)


def whole_result(x, y, *masks, **options):
    x = x.clone().requires_grad_()
    result = sinkhorn_divergence(x, y, *masks, **options)
    weighted = result.value @ torch.arange(1, len(x) + 1).to(x)
    return *result, torch.autograd.grad(weighted, x)[0]


@pytest.mark.parametrize(
    ("scale", "shift", "options"),
    [
        (1, 0, {}),
        (1, 50, {}),
        (0.01, 0, {}),
        (100, 0, {}),
        (1, 0, {"epsilon": 20.0}),
        (1, 0, {"iterations": 2}),
        (1, 0, {"iterations": 60}),
        (1, 0, {"solver": "exact"}),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("has_twins", [False, True])
def test_skipping_the_self_transports_changes_no_result(
    monkeypatch, has_twins, dtype, scale, shift, options
):
    x, y = (scale * torch.randn(6, length, 48, dtype=dtype) + shift for length in (23, 40))
    if has_twins:
        y[0, 1] = y[0, 0]
    masks = [torch.arange(n) < torch.randint(4, n + 1, (6, 1)) for n in (23, 40)]
    quick = whole_result(x, y, *masks, **options)
    monkeypatch.setattr(transport, "are_far_apart", lambda *_: False)
    plain = whole_result(x.double(), y.double(), *masks, **options)
    tolerance = 1e-7 if dtype == torch.float64 else 2e-2
    if scale == 100 and dtype == torch.float32:  # epsilon is then below the costs' last digit
        tolerance = 0.3
    for value, error, gradient in (quick, whole_result(x, y, *masks, **options)):
        assert_close(value.double(), plain[0], rtol=1e-5, atol=1e-6)
        assert_close(error.double(), plain[1], rtol=0, atol=tolerance)
        assert (gradient - plain[2]).norm() <= tolerance * plain[2].norm()


def test_padded_states_that_lie_far_apart_need_one_transport():
    x, y, mask = torch.randn(1, 9, 768), torch.randn(1, 9, 768), torch.arange(9)[None] < 6
    with mock.patch.object(transport, "annealed_together") as all_three:
        sinkhorn_divergence(x, y, mask, mask)
    all_three.assert_not_called()


def test_off_the_cpu_no_value_is_ever_read():
    """A meta tensor has no values, so any wait on the host would raise."""
    x, mask = torch.empty(2, 5, 8, device="meta"), torch.empty(2, 5, device="meta").bool()
    with mock.patch("torch.autocast"):  # which does not know that device
        assert whole_result(x, x, mask, mask)[2].shape == x.shape


@pytest.mark.gpu
def test_a_gpu_gives_the_cpus_result_and_never_waits_for_the_host():
    x, y = (layer_norm(torch.randn(6, length, 768), [768]) for length in (69, 97))
    masks = [torch.arange(n) < torch.randint(4, n + 1, (6, 1)) for n in (69, 97)]
    expected = with_gradient(lambda x: sinkhorn_divergence(x, y.double(), *masks).value, x.double())
    x, y, *masks = (each.to(GPU) for each in (x, y, *masks))
    on_waiting = torch.cuda.set_sync_debug_mode if x.is_cuda else str
    on_waiting("error")
    try:
        value, gradient = with_gradient(lambda x: sinkhorn_divergence(x, y, *masks).value, x)
    finally:
        on_waiting("default")
    assert_close(value.cpu().double(), expected[0], rtol=1e-5, atol=0)
    assert (gradient.cpu() - expected[1]).norm() < 0.02 * expected[1].norm()


def test_marginal_error_falls_to_zero_with_more_iterations():
    x, y, mask = torch.randn(1, 9, 8), torch.randn(1, 9, 8), torch.ones(1, 9).bool()
    few, many = (sinkhorn_divergence(x, y, mask, mask, 2.0, iterations=n) for n in (1, 100))
    assert few.marginal_error > 0.01
    assert many.marginal_error < 1e-5


def test_the_teacher_gets_no_gradient_and_no_grad_is_respected():
    x, y = torch.randn(3, 2, requires_grad=True), torch.randn(4, 2, requires_grad=True)
    divergence(x, y).backward()
    assert y.grad is None
    with torch.no_grad():
        assert not divergence(x, y).requires_grad


@pytest.mark.parametrize(
    ("width", "options", "mention"),
    [(3, {}, r"\(1, 4, 3\)"), (2, {"epsilon": 0}, "epsilon"), (2, {"solver": "fast"}, "fast")],
)
def test_bad_arguments_are_named(width, options, mention):
    with pytest.raises(ValueError, match=mention):
        divergence(torch.randn(3, 2), torch.randn(4, width), **options)
