from pathlib import Path
from types import SimpleNamespace

import pytest

from fairseq_cls.recipes import Term
from fairseq_cls.stages.objective import criterion_flags

MAIN, OTHER = (SimpleNamespace(folder=Path(f"run/steps/{name}")) for name in ("main", "other"))
GOLD = Term("cross_entropy")


@pytest.mark.parametrize(
    ("terms", "flags"),
    [
        ([GOLD], "label_smoothed_cross_entropy"),
        ([GOLD, Term("sinkhorn", MAIN, 4)], "sinkhorn_kd --kd-weight 4.0"),
        (
            [Term("generation", MAIN, 0.1), Term("attention", MAIN, 0.9)],
            "gen_attn_teach --teach both --generation-weight 0.1",
        ),
        (
            [Term("generation", MAIN, 0.1), Term("attention", MAIN)],
            "sum_of_terms --terms generation=0.1 attention=1.0",
        ),
        ([Term("cross_entropy", weight=2)], "sum_of_terms --terms cross_entropy=2"),
        (
            [GOLD, Term("sinkhorn", OTHER)],
            "sum_of_terms --terms cross_entropy=1.0 sinkhorn=1.0@../other",
        ),
    ],
)
def test_a_sum_runs_under_a_name_only_if_it_is_that_very_sum(terms, flags):
    assert " ".join(map(str, criterion_flags(terms, MAIN))) == f"--criterion {flags}"
