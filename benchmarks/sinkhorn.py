"""The Sinkhorn divergence, forward and backward, against GeomLoss and POT.

usage: python benchmarks/sinkhorn.py
On a GPU the states are fp16, which every candidate widens.
"""

import math
from collections.abc import Callable
from functools import partial

import ot
import torch
from geomloss import SamplesLoss
from timing import median_seconds
from torch import Tensor
from torch.nn.functional import cosine_similarity, layer_norm

from fairseq_cls.losses import sinkhorn_divergence
from fairseq_cls.report.tables import render_table

_SHAPES = ((128, 19, 19), (32, 69, 97), (16, 133, 227))
_WIDTH, _EPSILON, _ITERATIONS = 768, 0.0025, 14
_Loss = Callable[[Tensor, Tensor], Tensor]


def ours(x: Tensor, y: Tensor, *, exact: bool = False) -> Tensor:
    x_mask, y_mask = (each.new_ones(each.shape[:2], dtype=torch.bool) for each in (x, y))
    return sinkhorn_divergence(x, y, x_mask, y_mask, solver="exact" if exact else "annealed").value


def geomloss(x: Tensor, y: Tensor) -> Tensor:
    # It halves the cost, and its epsilon is the square of its blur.
    loss: _Loss = SamplesLoss(blur=math.sqrt(_EPSILON / 2), backend="tensorized")
    return 2 * loss(x.float(), y.float())


def pot(x: Tensor, y: Tensor) -> Tensor:
    """With the paper's 14 iterations. Its default of 1,000 is far slower."""

    def transport(u: Tensor, v: Tensor) -> Tensor:
        value: Tensor = ot.solve_sample_batch(u, v, _EPSILON, max_iter=_ITERATIONS).value
        return value

    x, y = x.float(), y.float()
    return transport(x, y) - (transport(x, x) + transport(y, y)) / 2


def gradient(loss: _Loss, x: Tensor, y: Tensor) -> Tensor:
    x = x.detach().requires_grad_()
    return torch.autograd.grad(loss(x, y).sum(), x)[0]


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    place = ("cuda", torch.float16) if torch.cuda.is_available() else ("cpu", torch.float32)
    losses: dict[str, _Loss] = {"ours": ours, "GeomLoss": geomloss, "POT": pot}
    rows = [["batch", *(f"{name}, ms" for name in losses), "times as fast as the faster"]]
    rows[0].append(f"cosine with the exact gradient: {', '.join(losses)}")
    for batch, *lengths in _SHAPES:
        x, y = (layer_norm(torch.randn(batch, n, _WIDTH), [_WIDTH]).to(*place) for n in lengths)
        passes = {name: partial(gradient, loss, x, y) for name, loss in losses.items()}
        own, *peers = median_seconds(passes, rounds=9).values()
        exact = gradient(partial(ours, exact=True), x, y).flatten(1).float()
        cosines = (cosine_similarity(p().flatten(1).float(), exact).mean() for p in passes.values())
        rows.append(
            [
                " x ".join(map(str, (batch, *lengths))),
                *(f"{1000 * seconds:.1f}" for seconds in (own, *peers)),
                f"{min(peers) / own:.1f}",
                ", ".join(f"{cosine:.3f}" for cosine in cosines),
            ]
        )
    print(render_table(rows, "markdown"))


if __name__ == "__main__":
    main()
