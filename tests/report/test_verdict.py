import json

import pytest

from fairseq_cls.report.verdict import best_results, verdict
from fairseq_cls.runs.results import ScoredRow, score_baselines, score_split
from fairseq_cls.scoring.scorer import Scorer
from support import LANGS, TOY, cli, write_jsonl

RIGHT, HALF, WRONG = "new bridge", "new port", "rain"


def scores(summaries):
    """Against baselines whose best is half right."""
    rows = [ScoredRow(n, "", [RIGHT], text, {}) for n, text in enumerate(summaries)]
    rivals = {"lookup": [WRONG] * len(rows), "constant": [HALF] * len(rows)}
    return score_split(rows, Scorer("en"), {}) | score_baselines(rows, rivals, Scorer("en"))


def result(document="doc_zh", **more):
    facts = {"training_rows": 900, "pretrained": True, "zero_shot": False}
    return {"document": document, "summary": "summary_en", **facts, **more}


@pytest.mark.parametrize(
    ("summaries", "gain", "outcome"),
    [
        ([RIGHT] * 40, 0.5, "beats the trivial baselines"),
        ([WRONG] * 40, -0.5, "loses to a trivial baseline"),
        ([RIGHT] * 22 + [WRONG] * 18, 0.05, "is not clearly better"),
        ([RIGHT] * 10, 0.5, "was scored on too few rows"),
    ],
)
def test_a_model_is_judged_against_the_best_baseline(summaries, gain, outcome):
    test = scores(summaries)
    assert test["against"]["gain"] == pytest.approx(gain)
    said = verdict("ncls", result(test=test), "test")
    assert f"ncls {outcome}" in said and "against 50.00 for giving every document the same" in said
    assert ("would help" in said) == (summaries != [RIGHT] * 40)


@pytest.mark.parametrize(
    ("facts", "advice"),
    [
        ({}, "more training rows than these 900"),
        ({"pretrained": False}, "--backbone"),
        ({"wanted_minutes": 300}, "--minutes 300"),
        ({"zero_shot": True}, "both doc_zh and summary_en"),
        ({"recipe": "pseudo-summary"}, "a better model for --taught-by"),
        ({"training_rows": 0}, "--train"),
    ],
)
def test_the_advice_fits_what_the_model_lacks(facts, advice):
    assert advice in verdict("a", result(test=scores([HALF] * 30), **facts), "test")


@pytest.mark.parametrize(
    ("summaries", "references", "warns", "advice"),
    [(0.2, 0.9, False, "rows"), (0.9, 0.2, True, "rows"), (0.9, 0.9, True, "references that")],
)
def test_a_good_score_does_not_hide_invented_facts(summaries, references, warns, advice):
    flagged = {"rows": 40, "summaries": summaries, "references": references}
    test = scores([RIGHT] * 30 + [HALF] * 10) | {"flagged": flagged}
    outcome, figures, next_step = verdict("a", result(test=test), "test").splitlines()
    assert "beats" in outcome and ("documents do not" in outcome) == warns
    assert f"{summaries:.0%} have a flag" in figures and advice in next_step


def test_the_test_set_and_a_teacher_do_not_choose_the_model():
    good, middling, bad = (scores([text] * 3) for text in (RIGHT, HALF, WRONG))
    results = {
        "lucky": result(valid=bad, test=good),
        "sound": result(valid=middling, test=bad),
        "teacher": result("doc_en", valid=good, test=good),
    }
    assert best_results(results) == {"sound": "test"}


def test_a_run_that_learned_nothing_is_told_so(records, tmp_path):
    train, seen = write_jsonl(tmp_path / "train.jsonl", records[:60]), records[60:100]
    near = [{**row, "doc_zh": row["doc_zh"] + "完"} for row in records[:40]]
    near.insert(3, {**near[0], "summary_en": ""})  # not scored, and shifts no other row
    splits = ("--valid", write_jsonl(tmp_path / "valid.jsonl", seen))
    splits += ("--test", write_jsonl(tmp_path / "test.jsonl", near))
    flags = (*LANGS, "--train", train, *splits, *TOY, "--start-from", "scratch")
    said = cli("run", "ncls", *flags, "--out", tmp_path / "run").ok().out
    *_, outcome, figures, advice = said.splitlines()
    assert outcome.startswith("Verdict: ncls loses") and "--backbone" in advice
    assert "40 test rows" in figures and "against 100.00 for copying" in figures
    baselines = json.loads((tmp_path / "run/results.json").read_bytes())["baselines"]
    rouge1 = {name: each["valid"]["rouge1"]["f"] for name, each in baselines.items()}
    assert 1 > rouge1["lookup"] > rouge1["constant"] > rouge1["lead"]
