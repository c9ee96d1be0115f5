"""Pipelines of pretrained models, and the recipe that run chooses by itself."""

import re
import shutil
from types import SimpleNamespace

import pytest
import transformers

from fairseq_cls import Summarizer
from fairseq_cls.recipes.choice import PIPELINES
from miniatures import real, tiny_seq2seq, tiny_translator
from support import LANGS, cli, results, trained, write_jsonl

NOTICE = (
    "The town council met on Monday. The old bridge over the river will be closed for repairs "
    "from May until the end of the year. A ferry will carry cars and people in the meantime."
)


@pytest.fixture(scope="module")
def given(tmp_path_factory, records):
    folder, texts = tmp_path_factory.mktemp("given"), [t for r in records for t in r.values()]
    translator = ("--translator", tiny_translator("m2m", folder, records))
    summarizer = ("--summarizer", tiny_seq2seq("t5", folder, texts))
    return SimpleNamespace(
        translator=translator, summarizer=summarizer, both=(*translator, *summarizer)
    )


def test_t5_summarizes_and_translates_documents_alone(tmp_path):
    name, run = real("google-t5/t5-small"), tmp_path / "run"
    documents = write_jsonl(tmp_path / "notices.jsonl", [{"doc_en": NOTICE}, {"doc_en": ""}])
    flags = (
        "--source-lang",
        "en",
        "--target-lang",
        "fr",
        "--summarizer",
        name,
        "--translator",
        name,
    )
    outcome = cli("run", *flags, "--test", documents, "--max-target-length", 17, "--out", run)
    assert not trained(outcome) and "The recipe is summarize-translate" in outcome.err
    written, blank = (run / "summarize-translate/test.txt").read_text().splitlines()
    assert "pont" in written and not blank

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    batch = tokenizer(f"summarize: {NOTICE}", return_tensors="pt")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    (ids,) = model.generate(**batch, max_new_tokens=16, no_repeat_ngram_size=3)
    summarizer = Summarizer.load(run / "summarize-translate/model/summarizer", engine="fairseq")
    assert summarizer.summarize([NOTICE], beam=1) == [tokenizer.decode(ids, True)]


def test_both_pipelines_are_scored_and_outlive_their_models(given, files, records, tmp_path):
    copies = [
        shutil.copytree(path, tmp_path / flag)
        for flag, path in (given.translator, given.summarizer)
    ]
    flags = ("--translator", copies[0], "--summarizer", copies[1], "--max-target-length", 6)
    valid = write_jsonl(
        tmp_path / "valid.jsonl", [{**row, "doc_zh": row["doc_zh"][:9]} for row in records[:2]]
    )
    assert not trained(
        cli("run", *PIPELINES, *LANGS, *flags, "--valid", valid, "--out", tmp_path / "run")
    )
    for copy in copies:
        shutil.rmtree(copy)
    for recipe in PIPELINES:
        result, folder = results(tmp_path / "run")[recipe], tmp_path / "run" / recipe
        assert (result["training_rows"], result["valid"]["rows"]) == (0, 2)
        assert (
            cli("summarize", folder / "model", valid).ok().out == (folder / "valid.txt").read_text()
        )


def test_a_model_of_ours_can_be_the_summarizer(given, teacher, tmp_path):
    flags = (*LANGS, *given.translator, "--summarizer", teacher, "--out", tmp_path)
    assert "Not scored" in cli("run", "summarize-translate", *flags).ok().out
    assert Summarizer.load(tmp_path / "summarize-translate/model").target_lang == "en"
    cli("run", "translate-summarize", *flags).refused("reads zh and writes zh", "other pipeline")


def test_what_cannot_work_is_refused(given, files, tmp_path):
    def run(*flags):
        return cli("run", *flags, *LANGS, "--out", tmp_path / "run")

    run("ncls").refused("Give --train")
    run("summarize-translate", *given.translator).refused(
        "--train FILE, or a pretrained --summarizer"
    )
    run("summarize-translate", *given.summarizer).refused("needs a translator from zh to en")
    run("ncls", "--train", files.train, *given.summarizer).refused("--backbone")
    run(*given.both, "--test", files.test, "--column", "summary_en=title").refused(
        "no column title"
    )
    transformers.BertConfig().save_pretrained(tmp_path / "bert")
    run(*given.translator, "--summarizer", tmp_path / "bert").refused("is a bert model")
    t5 = ("--summarizer", real("google-t5/t5-small"))
    run("summarize-translate", *given.translator, *t5).refused("cannot spell doc_zh")
    assert not (tmp_path / "run").exists()


ALL = "doc_zh summary_zh summary_en doc_en"
CHOICES = [
    (ALL, "", "combined", "everything"),
    ("doc_zh summary_en", "", "combined", "everything"),
    ("doc_en summary_en", "translator", "combined", "everything"),
    ("doc_zh summary_zh", "translator", "combined", "everything"),
    ("doc_zh", "both", "translate-summarize", "--summarizer"),
]


def with_columns(tmp_path, records, columns):
    rows = [{column: row[column] for column in columns.split()} for row in records[:20]]
    return "--train", write_jsonl(tmp_path / "rows.jsonl", rows)


@pytest.mark.parametrize(("columns", "models", "recipe", "reason"), CHOICES)
def test_with_no_recipe_run_chooses_one_and_says_why(
    columns, models, recipe, reason, given, records, tmp_path
):
    flags = (*with_columns(tmp_path, records, columns), *getattr(given, models, ()))
    outcome = cli("run", *LANGS, *flags, "--dry-run", "--out", tmp_path / "run").ok()
    (said,) = re.findall(f"The recipe is {recipe}[: ].*", outcome.err)
    assert reason in said


@pytest.mark.parametrize(
    ("columns", "fix"),
    [("doc_zh", "--summarizer"), ("doc_en summary_en", "--parallel"), ("summary_en", "--column")],
)
def test_data_that_fits_no_recipe_is_told_what_it_lacks(columns, fix, records, tmp_path):
    flags = with_columns(tmp_path, records, columns)
    cli("run", *LANGS, *flags, "--out", tmp_path / "run").refused("rows.jsonl", fix)
