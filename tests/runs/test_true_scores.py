"""A score is that of the summaries, on rows that the model never saw, in any language."""

import json

import pytest

from fairseq_cls import UserError
from fairseq_cls.corpus.parallel import ParallelText
from fairseq_cls.corpus.splits import Corpus, MonolingualCorpus
from fairseq_cls.files.tables.options import AS_FOUND
from fairseq_cls.scoring import score
from spreadsheets import load, save
from support import LANGS, TOY, cli, results, write_jsonl, write_lines


def scored(summaries, references, *flags, lang="en"):
    return cli(
        "score",
        "--lang",
        lang,
        "--summaries",
        summaries,
        "--references",
        references,
        "--json",
        *flags,
    )


def rouge1(outcome):
    return json.loads(outcome.ok().out)["rouge1"]["f"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_the_readmes_workflow_scores_the_summaries_and_not_the_references(
    demo, records, tmp_path, suffix
):
    rows = [
        ["doc_zh", "summary_en"],
        *([r["doc_zh"], f"{r['summary_en']} today"] for r in records[:9]),
    ]
    news, out = save(tmp_path / f"news{suffix}", rows), tmp_path / f"out{suffix}"
    cli("summarize", demo.model, news, "--output", out).ok()
    written = [row[-1] for row in load(out)[1:]]
    true = score(written, [row[1] for row in rows[1:]], lang="en").mean["rouge1"].f
    assert 0.5 < true < 0.95
    assert rouge1(scored(out, news)) == rouge1(scored(out, out)) == true
    compared = cli(
        "compare", "--lang", "en", "--systems", f"a={out}", "--references", news, "--format", "json"
    )
    assert json.loads(compared.ok().out)["systems"]["a"]["rouge1"]["score"] == pytest.approx(true)


def test_a_column_of_another_name_must_be_named(tmp_path):
    news = save(tmp_path / "news.csv", [["summary_en"], ["a b"]])
    out = save(tmp_path / "out.csv", [["summary_en", "mine", "yours"], ["a b", "a c", "c c"]])
    for path in (out, news):
        scored(path, news).refused("the references themselves", "--summary-column")
    assert rouge1(scored(out, news, "--summary-column", "mine")) == 0.5
    flags = (
        "--systems",
        f"a={out}",
        f"b={out}",
        "--summary-column",
        "mine",
        "--summary-column",
        "b=yours",
    )
    systems = json.loads(
        cli("compare", "--lang", "en", "--references", news, *flags, "--format", "json").ok().out
    )["systems"]
    assert [each["rouge1"]["score"] for each in systems.values()] == [0.5, 0]
    twice = [["generated_summary_en", "generated_summary_en_2"], ["a", "b"]]
    scored(save(out, twice), news).refused("generated_summary_en_2", "--summary-column")
    assert (
        rouge1(scored(save(out, [["id", "summary_en"], ["1", "a b"]]), news)) == 1
    )  # a perfect system


@pytest.mark.parametrize(
    ("lang", "summary", "reference"),
    [
        ("tr", "İşçiler Irmak kıyısında", "işçiler ırmak kıyısında"),
        ("aze_Latn", "IŞIQ İl", "ışıq il"),
        ("en", "İstanbul", "Istanbul"),
        ("de", "STRASSE", "Straße"),
        ("de", "Bundes\xadregierung tagt", "Bundesregierung tagt"),
        ("en", "sum\u200bmary wor\u2060d\u200e", "summary word"),
        ("fa", "می\u200cرود", "میرود"),
        ("ur", "بندرگاہ بند ہے۔ تیز بارش ہوئی۔", "تیز بارش ہوئی۔ بندرگاہ بند ہے۔"),
        ("am", "ወደቡ ተዘጋ። ዝናብ ዘነበ።", "ዝናብ ዘነበ። ወደቡ ተዘጋ።"),
        (
            "en",
            "To do:\n- Close the port\n- Call the mayor",
            "To do:\n- Call the mayor\n- Close the port",
        ),
    ],
)
def test_the_same_words_and_sentences_score_one(tmp_path, lang, summary, reference):
    paths = [
        save(tmp_path / f"{n}.csv", [[f"summary_{lang}"], [text]])
        for n, text in enumerate((summary, reference))
    ]
    for scores in (
        json.loads(scored(*paths, "--summary-column", f"summary_{lang}", lang=lang).ok().out),
        score([summary], [reference], lang=lang).as_dict(),
    ):
        assert scores["rouge1"]["f"] == scores["rougeL"]["f"] == 1
        assert "version:0.1.0" not in scores["signature"]


@pytest.mark.parametrize(
    ("lang", "text"),
    [
        ("th", "สะพานใหม่เปิดให้บริการในวันจันทร์"),
        ("khm_Khmr", "ស្ពានថ្មីបើកនៅថ្ងៃចន្ទ"),
        ("lo", "ຂົວໃໝ່ເປີດແລ້ວ"),
        ("my", "တံတားသစ်ဖွင့်ပြီ"),
        ("bo", "ཟམ་པ་གསར་པ་ཕྱེས་སོང"),
        ("yue", "新橋今日開放"),
    ],
)
def test_bleu_reads_every_script_without_spaces(lang, text):
    assert score([text], [text], lang=lang, bleu=True).as_dict()["bleu"]["score"] == pytest.approx(
        1
    )


def test_unknown_words_do_not_match_each_other(tmp_path):
    write_lines(tmp_path / "vocab.txt", ["[UNK]", "[CLS]", "[SEP]", "port"])
    assert (
        score(["port shut"], ["port open"], lang="en", vocabulary=str(tmp_path)).mean["rouge1"].f
        == 0.5
    )


def test_perls_rules_refuse_references_that_they_cannot_read(tmp_path, files):
    path = write_lines(tmp_path / "a.txt", ["北京新大桥开放", "GPU 上市"])
    for lang in ("zh", "en"):
        scored(path, path, "--protocol", "gigaword", lang=lang).refused(
            "a.txt", "--protocol gigaword"
        )
    with pytest.raises(UserError, match="--tokenizer perl"):
        score(["giá gạo tăng"], ["già gáo tăng"], lang="vi", tokenizer="perl")
    assert score(["北京"], ["The café opens"], lang="en", protocol="gigaword").mean["rouge1"].f == 0
    flags = ("--protocol", "duc2004", "--out", tmp_path / "run", "--dry-run")
    cli("run", "monolingual", *LANGS, "--train", files.train, *flags).refused("--protocol duc2004")


@pytest.mark.parametrize(("lang", "sentence"), [("en", "The port is shut. "), ("zh", "港口关闭了")])
def test_a_text_past_the_limit_is_refused(tmp_path, lang, sentence):
    path = write_lines(tmp_path / "a.txt", ["a", sentence * 5001])
    scored(path, path, lang=lang).refused("a.txt, example 2", "20,000 tokens")
    assert score([sentence * 900], [sentence * 900], lang=lang).mean["rouge1"].f == 1


def documents_of(rows, column):
    return {text.lower() for text in rows.texts(column)}


def test_rows_that_share_a_document_stay_on_one_side(tmp_path, records):
    again = [{**row, "doc_en": row["doc_en"].upper(), "summary_en": "Another"} for row in records]
    files = {"train": [write_jsonl(tmp_path / "a.jsonl", [*records[:100], *again[:100]])]}
    pairs = write_jsonl(
        tmp_path / "b.jsonl", [{"en": r["doc_en"], "zh": r["doc_zh"]} for r in records * 2]
    )
    for splits, column in (
        (Corpus("zh", "en", files, {}).splits("summary_en"), "doc_zh"),
        (MonolingualCorpus("zh", "en", files, {}, AS_FOUND).teacher_splits(), "doc_en"),
        (ParallelText(pairs, "en", "zh", {}, AS_FOUND).splits, "en"),
    ):
        assert len(splits["valid"]) == 10
        assert not documents_of(splits["train"], column) & documents_of(splits["valid"], column)


def test_a_document_of_the_validation_file_is_not_trained_on(tmp_path, records):
    files = {
        split: [write_jsonl(tmp_path / f"{split}.jsonl", rows)]
        for split, rows in {"train": records[:9], "valid": records[7:12]}.items()
    }
    assert len(Corpus("zh", "en", files, {}).splits("summary_en")["train"]) == 7
    assert len(MonolingualCorpus("zh", "en", files, {}, AS_FOUND).teacher_splits()["train"]) == 7


def test_test_rows_that_were_trained_on_are_not_scored(tmp_path, files, records, teacher):
    tests = {"leaky": records[72:75] + records[82:], "benchmark": records[:1] + records[82:] * 3}
    flags = [
        f"--test={n}={write_jsonl(tmp_path / f'{n}.jsonl', rows)}" for n, rows in tests.items()
    ]
    flags += ("--train", files.train, "--teacher", teacher, "--out", tmp_path / "run", *LANGS, *TOY)
    assert "which are not scored: 3 (at line 1, 2, 3)" in cli("run", "ncls", *flags).ok().err
    result = results(tmp_path / "run")["ncls"]
    assert (result["test.leaky"]["rows"], result["test.benchmark"]["rows"]) == (21, 64)
    assert (tmp_path / "run/ncls/test.leaky.txt").read_text().count("\n") == 24


@pytest.mark.parametrize("flag", ["--test", "--valid", "--parallel"])
def test_a_file_that_is_given_twice_is_never_dropped(tmp_path, files, flag):
    flags = (*LANGS, "--train", files.train, flag, files.test, flag, files.valid, "--dry-run")
    cli("run", "ncls", *flags, "--out", tmp_path).refused(files.test, files.valid)
