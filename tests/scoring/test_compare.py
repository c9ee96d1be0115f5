import json

import numpy as np
import pytest
from scipy import stats

from fairseq_cls.scoring.comparison import compare, confidence_interval, paired_test
from fairseq_cls.scoring.scorer import Scorer
from support import cli, write_jsonl, write_lines


@pytest.fixture
def command(tmp_path, records):
    references = write_jsonl(tmp_path / "test.jsonl", records)
    gold = [record["summary_en"] for record in records]
    files = {
        "short": write_lines(tmp_path / "short.txt", (" ".join(text.split()[:2]) for text in gold)),
        "gold": write_lines(tmp_path / "gold.txt", gold),
    }

    def run(*flags, **names):
        systems = [f"{names.get(name, name)}={path}" for name, path in files.items()]
        return cli(
            "compare", "--lang", "en", "--references", references, "--systems", *systems, *flags
        )

    run.references, run.files = references, files
    return run


def test_the_interval_agrees_with_scipy():
    values = np.random.default_rng(0).beta(2, 5, size=200)
    theirs = stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    assert confidence_interval(values[:, None], seed=1)[:, 0] == pytest.approx(theirs, abs=0.003)


@pytest.mark.parametrize("shift", [0.0, 0.3, 0.8])
def test_the_p_value_agrees_with_scipys_exact_test(shift):
    differences = np.random.default_rng(0).normal(shift, size=12)
    exact = stats.permutation_test([differences], np.mean, permutation_type="samples").pvalue
    assert paired_test(differences[:, None], seed=1)[0] == pytest.approx(exact, abs=0.015)


def test_json_is_seeded_and_a_system_against_itself_has_p_1(command):
    def result(*flags):
        twin = ("--systems", f"twin={command.files['short']}")
        return json.loads(command(*twin, "--format", "json", *flags).ok().out)["systems"]

    systems = result()
    assert systems == result() != result("--seed", 2)
    assert (systems["twin"]["rouge1"]["gain"], systems["twin"]["rouge1"]["p_value"]) == (0, 1)
    assert systems["gold"]["rouge1"]["p_value"] == 1 / 10_001
    short = systems["short"]["rouge1"]
    assert short["low"] < short["score"] < short["high"]
    assert result("--baseline", "gold")["short"]["rouge1"]["gain"] == pytest.approx(
        short["score"] - 1
    )


def test_scores_by_source_length():
    lengths = [5, 1, 3, 3, 3, 3, 3, 2, 4, 6, 9, 9]
    summaries = ["a" if length < 4 else "b" for length in lengths]
    documents = ["字" * length for length in lengths]
    result = compare(
        Scorer("en"), {"s": summaries}, [["a"]] * 12, baseline="s", documents=documents
    )
    found = [
        (g["shortest"], g["longest"], g["rows"], g["systems"]["s"]["rouge1"])
        for g in result["by_source_length"]
    ]
    assert found == [(1, 2, 2, 1), (3, 3, 5, 1), (4, 4, 1, 0), (5, 6, 2, 0), (9, 9, 2, 0)]


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        (
            "New bridge opens",
            ["Café à Paris", "2024", "Name 桥 opens"],
            ["新大桥开放", "Web 应用发布"],
        ),
        ("在 Web 中启用新的大桥", ["ASP.NET Core Web API 概述"], ["New bridge", "افتتاح الجسر"]),
        ("新しい橋が開通", ["ニュース", "開通"], ["다리 개통"]),
    ],
)
def test_the_share_in_the_wrong_script_or_empty(reference, right, wrong):
    summaries = [*right, *wrong, " "]
    result = compare(Scorer("xx"), {"s": summaries}, [[reference]] * len(summaries), baseline="s")
    assert result["systems"]["s"]["wrong_script"] == len(wrong) / len(summaries)
    assert result["systems"]["s"]["empty"] == 1 / len(summaries)


@pytest.mark.parametrize(
    ("style", "escaped"),
    [("text", "[a|b_c] & 5%"), ("markdown", r"\[a\|b\_c\] \& 5%"), ("latex", r"{}[a|b\_c] \& 5\%")],
)
def test_every_format_keeps_a_name_as_text(command, style, escaped):
    documents = ("--documents", command.references, "--document-column", "doc_zh")
    printed = command("--format", style, *documents, gold="[a|b_c] & 5%").ok().out
    assert escaped in printed
    for expected in ("100.00 (100.00, 100.00)", "(p = 0.0001)", "source tokens", "tok:unicode"):
        assert expected in printed


def test_bad_input(command, tmp_path):
    command("--baseline", "best").refused("--baseline best", "short, gold")
    command(gold="short").refused("Two systems are called short")
    command("--documents", command.references).refused("doc_zh", "--document-column")
    command("--systems", write_lines(tmp_path / "few.txt", "ab")).refused(
        "few.txt has 2", "has 103"
    )
