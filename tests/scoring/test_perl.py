"""Agreement with ROUGE-1.5.5 and files2rouge, to the last digit."""

import gzip
import json
import random
import re
from dataclasses import replace

import pytest

import files2rouge
from fairseq_cls import scoring
from fairseq_cls.scoring.rouge import Text, rouge
from fairseq_cls.scoring.scorer import Scorer, as_json
from fairseq_cls.scoring.stemmer import stem
from support import ROOT, SHARED, cli, executable, write_lines

PERL = Scorer("en", "perl")
SETTINGS = {
    "stem": PERL,  # -n 3 -m
    "nostem": replace(PERL, stem=False),  # -n 3
    "duc": replace(Scorer.configure("en", "duc2004"), max_n=2),  # -n 2 -m -b 75
    "words10": replace(PERL, max_n=2, max_words=10),  # -n 2 -m -l 10
    "best": replace(PERL, max_n=2, best_reference=True),  # -n 2 -m -f B
}
PRINTED = {
    "default": [],
    "no_stemming": ["-nm"],
    "n3_no_rouge_l": ["-n", 3, "-nol"],
    "eos_comma": ["-e", ","],
    "args_bytes75": ["-a", "-c 95 -r 1000 -n 2 -a -b 75"],
    "args_words20_c90_r250": ["-a", "-c 90 -r 250 -n 2 -a -l 20"],
}
SAMPLE = ROOT / "tests/oracles"
FILES = (SAMPLE / "files2rouge/reference.txt", SAMPLE / "files2rouge/summary.txt")


def whole_oracle(name):
    if not (SHARED / "oracles").exists():
        pytest.skip("the whole oracle is not beside the checkout")
    data = (SHARED / "oracles" / name).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode()


@pytest.fixture(params=["sample", "whole"])
def oracle(request):
    def read(sample, whole):
        text = (
            whole_oracle(whole)
            if request.param == "whole"
            else (SAMPLE / sample).read_text("utf-8")
        )
        return text.rstrip("\n").split("\n")

    return read


@pytest.fixture
def cases(oracle):
    return [json.loads(line) for line in oracle("rouge155.jsonl", "rouge155.jsonl.gz")]


def command(*arguments):
    return cli(*arguments, program=files2rouge.main)


def without_time(printed):
    block, count = re.subn(r"Elapsed time: \d+\.\d{3} seconds\n\Z", "", printed)
    assert count == 1
    return block


def test_stems(oracle):
    expected = dict(line.split("\t") for line in oracle("stems.tsv", "rouge155_stems.tsv.gz"))
    assert len(expected) >= 250
    assert {word: stem(word) for word in expected} == expected


@pytest.mark.parametrize("setting", SETTINGS)
def test_scores(cases, setting):
    assert len(cases) >= 30
    for case in cases:
        scores = SETTINGS[setting].score_sentences(case["hypothesis"], case["references"])
        assert as_json(scores) == case["scores"][setting], case["id"]


def test_plain_english_agrees_under_the_default_settings(cases):
    def is_plain(sentences):
        ends = all(sentence.endswith(" .") for sentence in sentences[:-1])
        return ends and all(
            s.isascii() and not re.search(r"<|[.!?]\W* \W*\w", s) for s in sentences
        )

    plain = [c for c in cases if all(map(is_plain, [c["hypothesis"], *c["references"]]))]
    assert len(plain) > len(cases) / 3
    for case in plain:
        scores = Scorer("en").score(
            " ".join(case["hypothesis"]), [*map(" ".join, case["references"])]
        )
        assert as_json(scores) == case["scores"]["stem"], case["id"]


def test_subsequences_equal_those_of_the_plain_table():
    def positions(reference, summary):
        c = [[0] * (len(summary) + 1) for _ in range(len(reference) + 1)]
        for i, ours in enumerate(reference, 1):
            for j, theirs in enumerate(summary, 1):
                c[i][j] = c[i - 1][j - 1] + 1 if ours == theirs else max(c[i - 1][j], c[i][j - 1])
        i, j = len(reference), len(summary)
        while i and j:
            if reference[i - 1] == summary[j - 1]:
                i, j = i - 1, j - 1
                yield i
            else:
                i, j = (i - 1, j) if c[i - 1][j] >= c[i][j - 1] else (i, j - 1)

    generator = random.Random(0)
    for _ in range(300):
        reference, *summary = (
            generator.choices("abcd", k=generator.randint(1, n)) for n in (90, 9, 9)
        )
        union = {i for sentence in summary for i in positions(reference, sentence)}
        found = rouge(Text(summary[0] + summary[1], summary), [Text(reference, [reference])])
        assert found["rougeL"].r == round(len(union) / len(reference), 5)


@pytest.mark.parametrize("name", PRINTED)
def test_the_printed_outputs(name):
    expected = whole_oracle(f"files2rouge/{name}.txt")
    assert without_time(command(*FILES, *PRINTED[name]).ok().out) == expected


def test_the_command_and_the_function_take_their_files_in_opposite_orders(tmp_path, capsys):
    expected = (SAMPLE / "files2rouge/default.txt").read_text()
    assert without_time(executable("files2rouge", *FILES).ok().out) == expected
    assert files2rouge.run(str(FILES[1]), str(FILES[0]), saveto=str(tmp_path / "saved")) is None
    assert without_time(capsys.readouterr().out) == expected
    assert (tmp_path / "saved").read_text() == expected.partition("Running ROUGE...\n")[2]


@pytest.mark.parametrize(
    ("text", "loss"),
    [("storm <unk> port", "the text after '<'"), ("港口", "letters and digits outside")],
)
def test_discarded_text_is_warned_of(tmp_path, text, loss):
    clean = write_lines(tmp_path / "clean.txt", ["a — b", "storm port"])
    assert command(clean, clean).ok().err == ""
    outcome = command(clean, write_lines(tmp_path / "lossy.txt", ["a", text])).ok()
    assert re.search(f"lossy.txt: .*{loss}.*1 of 2 lines .first at line 2", outcome.err)
    assert "discard" not in outcome.out


@pytest.mark.parametrize(("role", "flag"), [("reference", "-ir"), ("summary", "-is")])
def test_empty_lines_are_refused_or_ignored(tmp_path, role, flag):
    files = [
        write_lines(tmp_path / "gap.txt", ["a", " ", "c"]),
        write_lines(tmp_path / "full.txt", "abc"),
    ]
    files = files if role == "reference" else files[::-1]
    command(*files).refused("gap.txt", "line 2", f"--ignore_empty_{role}")
    printed = command(*files, flag).ok().out
    assert "1 line(s) ignored" in printed
    assert "ROUGE-1 Average_F: 1.00000" in printed


@pytest.mark.parametrize(
    ("flags", "mention"),
    [
        (["-a", "-c 95 -2 4 -U"], "option -2"),
        (["-a", "-c 95 -w 1.2"], "option -w"),
        (["-a", "-c 95 -s"], "option -s"),
        (["-a", "-c 95 -p 0.3"], "-p 0.3"),
        (["-a", "-c 95 -b 75 -l 10"], "-b and -l"),
        (["-a", "-c 95 -r many"], "-r is 'many'"),
        (["-a", "-c 95", "-nol"], "-nol"),
        (["-m"], "-nm"),
        (["-s", FILES[0]], "is an input file"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(flags, mention):
    assert command(*FILES, *flags).refused(mention).out == ""


def test_unequal_line_counts(tmp_path):
    three, five = write_lines(tmp_path / "three", "abc"), write_lines(tmp_path / "five", "abcde")
    assert command(three, five).refused("three has 3", "five has 5").out == ""
    with pytest.raises(ValueError, match="five has 5"):
        files2rouge.run(five, three)


def test_the_gigaword_protocol_gives_the_plain_mean_of_perls_scores():
    references, summaries = (path.read_text("utf-8").splitlines() for path in FILES)
    mean = scoring.score(summaries, references, lang="en", protocol="gigaword").mean
    assert round(mean["rouge1"].f, 5) == 0.54151  # files2rouge's bootstrap mean is 0.54265
