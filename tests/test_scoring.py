import gzip
import json
import re
import unicodedata

import pytest

from fairseq_cls.scoring.rouge import lcs_overlap, ngram_overlap, pooled_score
from fairseq_cls.scoring.scorer import Scorer
from fairseq_cls.scoring.stemmer import stem
from support import ROOT, SHARED, cli, executable, write_jsonl, write_lines


@pytest.fixture(params=["sample", "whole"])
def oracle(request):
    def read(sample, whole):
        if request.param == "sample":
            return (ROOT / "tests/oracles" / sample).read_text(encoding="utf-8").splitlines()
        if not (SHARED / "oracles").exists():
            pytest.skip("the whole oracle is not beside the checkout")
        return gzip.decompress((SHARED / "oracles" / whole).read_bytes()).decode().splitlines()

    return read


def perl_tokens(sentences, stemming):
    tokens = [re.findall("[A-Za-z0-9]+", sentence.partition("<")[0]) for sentence in sentences]
    return [[stem(t.lower()) if stemming else t.lower() for t in sentence] for sentence in tokens]


def test_stems_equal_perls(oracle):
    expected = dict(line.split("\t") for line in oracle("stems.tsv", "rouge155_stems.tsv.gz"))
    assert len(expected) >= 250
    assert {word: stem(word) for word in expected} == expected


@pytest.mark.parametrize("setting", ["stem", "nostem"])
def test_scores_equal_perls(oracle, setting):
    cases = [json.loads(line) for line in oracle("rouge155.jsonl", "rouge155.jsonl.gz")]
    assert len(cases) >= 30
    for case in cases:
        summary = perl_tokens(case["hypothesis"], setting == "stem")
        references = [perl_tokens(each, setting == "stem") for each in case["references"]]
        overlaps = {
            f"rouge{n}": [ngram_overlap(summary, r, n) for r in references] for n in (1, 2, 3)
        }
        overlaps["rougeL"] = [lcs_overlap(summary, each) for each in references]
        scores = {metric: pooled_score(counts)._asdict() for metric, counts in overlaps.items()}
        assert scores == case["scores"][setting], case["id"]


@pytest.mark.parametrize(
    ("lang", "summary", "reference", "f_scores"),
    [
        ("zh", "港口周一开放", "港 口 周一 重新 开放", (0.85714, 0.66667, 0.85714)),
        ("zh", "新款GPU上市。", "新款 ｇｐｕ　上市", (1, 1, 1)),
        ("ja", "橋が開通した", "新しい橋が開通", (0.76923, 0.54545, 0.61539)),
        ("ar", "افتتاح الجسر اليوم", "افتتاح الجسر الجديد اليوم", (0.85714, 0.4, 0.85714)),
        ("vi", "giá gạo tăng", "già gáo tăng", (0.33333, 0, 0.33333)),
        ("fr", "Été à Paris", unicodedata.normalize("NFD", "été à paris"), (1, 1, 1)),
        ("fr", "ports", "port", (0, 0, 0)),
        ("en-GB", "ports", "port", (1, 0, 1)),
        ("en", "storm <unk> shuts port", "storm winds shut port", (0.75, 0.33333, 0.75)),
        # Bigrams: "port shut", "storm hit" and "hit coast", of four.
        ("en", "Port shut. Storm hit coast.", "storm hit coast . port shut .", (1, 0.75, 1)),
    ],
)
def test_raw_text_in_any_script(lang, summary, reference, f_scores):
    scores = Scorer(lang).score(summary, [reference])
    assert (scores["rouge1"].f, scores["rouge2"].f, scores["rougeL"].f) == f_scores


def score(tmp_path, summaries, *references, flags=()):
    paths = [write_lines(tmp_path / f"ref{n}.txt", lines) for n, lines in enumerate(references)]
    hypotheses = write_lines(tmp_path / "hyp.txt", summaries)
    return cli("score", "--lang", "en", "--summaries", hypotheses, "--references", *paths, *flags)


def test_several_references_are_pooled(tmp_path):
    references = [
        "ferry fares rise",
        "fares rise again",
        "island ferry costs more",
        "tickets get dearer",
    ]
    outcome = score(tmp_path, ["ferry fares rise"], *([r] for r in references), flags=["--json"])
    scores = json.loads(outcome.ok().out)
    assert scores["rouge1"] == {"r": 0.46154, "p": 0.5, "f": 0.48}  # 6 hits of 13 and of 12
    assert list(scores) == ["rouge1", "rouge2", "rouge3", "rougeL", "signature"]


def test_an_empty_summary_scores_zero_and_is_counted(tmp_path):
    per_line = score(tmp_path, ["", "a b"], ["a", "a b"], flags=["--per-line"]).ok()
    assert [json.loads(line)["rouge1"]["f"] for line in per_line.out.splitlines()] == [0, 1]
    assert "1 of 2 summaries are empty" in per_line.err
    table = score(tmp_path, ["", "a b"], ["a", "a b"]).ok().out
    assert table.splitlines()[1].split() == ["ROUGE-1", "50.00", "50.00", "50.00"]


def test_d1_unequal_line_counts(tmp_path):
    outcome = score(tmp_path, ["a"] * 5, ["a"] * 3).refused("hyp.txt has 5", "ref0.txt has 3")
    assert outcome.out == ""


def test_blank_lines_after_the_last_example_are_ignored(tmp_path):
    outcome = score(tmp_path, ["a", "b"], ["a", "c", "", " "], flags=["--json"]).ok()
    assert json.loads(outcome.out)["rouge1"]["f"] == 0.5
    assert "ref0.txt: the blank lines after line 2" in outcome.err


def test_an_empty_reference_or_file_is_refused(tmp_path):
    score(tmp_path, ["a", "b"], ["a", " "]).refused("ref0.txt, line 2")
    score(tmp_path, [], []).refused("hyp.txt is empty")


def test_references_from_json_lines(tmp_path):
    summaries = write_lines(tmp_path / "hyp.txt", ["a b"])
    references = write_jsonl(tmp_path / "test.jsonl", [{"summary_en": "a c", "title": "a b"}])
    command = (
        "score",
        "--lang",
        "en",
        "--summaries",
        summaries,
        "--references",
        references,
        "--json",
    )
    assert json.loads(cli(*command).ok().out)["rouge1"]["f"] == 0.5
    assert json.loads(cli(*command, "--column", "title").ok().out)["rouge1"]["f"] == 1


def test_scoring_loads_neither_torch_nor_fairseq(tmp_path):
    text = write_lines(tmp_path / "text.txt", ["a b"])
    program = (
        "import sys; from fairseq_cls.cli import main; assert main(sys.argv[1:]) == 0;"
        "assert not {'torch', 'fairseq'} & set(sys.modules)"
    )
    arguments = ("score", "--lang", "en", "--summaries", text, "--references", text)
    assert "100.00" in executable("python", "-c", program, *arguments).ok().out
