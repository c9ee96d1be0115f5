"""The default run: the recipe combined, under the preset auto."""

import json
import random
import re
import string

import pytest

from fairseq_cls import Summarizer
from fairseq_cls.corpus.demo import demo_pairs, demo_records
from fairseq_cls.recipes.auto import choose_backbone
from fairseq_cls.runs.machine import Machine
from miniatures import real, tiny_encoder
from support import LANGS, TOY, cli, results, set_all, shape, trained, without, write_jsonl

MINI_LM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
QUICK = (*TOY, "--set", "decoding.samples=3")
SOURCE, TARGET = ("doc_zh", "summary_zh"), ("doc_en", "summary_en")


def run(*flags):
    return cli("run", *flags, preset=None)


def planned(outcome):
    """Each training's updates."""
    found = re.findall(r"Train ([\w-]+): ([\d,]+) updates", outcome.ok().out)
    return {name: int(updates.replace(",", "")) for name, updates in found}


def only(rows, *columns):
    return [{column: row[column] for column in columns} for row in rows]


@pytest.fixture(scope="module")
def bert(tmp_path_factory, records):
    texts = [text for row in records for text in row.values()]
    return "--backbone", tiny_encoder("bert", tmp_path_factory.mktemp("bert"), texts)


def test_one_student_goes_through_every_kind_of_data(
    bert, records, parallel, files, tmp_path, monkeypatch
):
    monkeypatch.setattr("fairseq_cls.recipes.run.SENTENCE_ENCODER", real(MINI_LM) and str(bert[1]))
    rows = [*records[:20], *only(records[20:40], *SOURCE), *only(records[40:60], *TARGET)]
    train = "--train", write_jsonl(tmp_path / "rows.jsonl", rows)
    flags = (*LANGS, *train, "--test", files.valid, *parallel, *bert, *QUICK, "--out", tmp_path)
    commands = run(*flags, "--dry-run").ok().out
    chain = ["source-summaries", "translation", "target-summaries", "back-translation", "combined"]
    assert re.findall(r"--start-from \.\./([a-z-]+)-model", commands) == chain[:-1]
    taught = r"cross_entropy=1.0 generation=\S+ attention="
    assert re.search(rf"(?s){taught}.*cross_entropy=1.0 r_drop=1.0 sinkhorn=1.0", commands)
    assert "metric nll_loss" in commands.rpartition("fairseq-train")[2]
    assert not (tmp_path / "steps").exists()

    outcome = run(*flags)
    assert [name for name in trained(outcome) if name != "translator"] == chain
    assert re.search(r"Back-translate (19|2\d) documents", outcome.err)
    assert re.search(r"pseudo-summaries of (19|2\d) documents", outcome.err)
    assert "Verdict: combined" in outcome.out
    flagged = results(tmp_path)["combined"]["test"]["flagged"]
    assert flagged["rows"] == 7 and flagged["references"] < 0.5
    assert "of its summaries" in outcome.out
    assert set(results(tmp_path)["combined"]["test"]["baselines"]) == {"lookup", "constant", "lead"}
    assert not (tmp_path / "steps/.states").exists()
    stored = b"".join(file.read_bytes() for file in (tmp_path / "combined/model").iterdir())
    assert not any(text.encode() in stored for row in rows for text in row.values())
    assert trained(run(*flags)) == []


@pytest.mark.parametrize(
    ("columns", "has_parallel", "stages"),
    [
        (("doc_zh", "summary_en"), False, "combined"),
        ((*SOURCE, "summary_en"), False, "source-summaries combined"),
        ((*SOURCE, *TARGET), True, "source-summaries translation target-summaries combined"),
        (SOURCE, True, "source-summaries translation combined"),
        (TARGET, True, "translation target-summaries translator combined"),
    ],
)
def test_it_has_a_stage_for_what_it_is_given(
    columns, has_parallel, stages, records, parallel, tmp_path
):
    train = write_jsonl(tmp_path / "rows.jsonl", only(records, *columns))
    flags = ("--train", train, *parallel * has_parallel, "--backbone", "none", "--dry-run")
    assert set(planned(run(*LANGS, *flags, "--out", tmp_path))) == set(stages.split())


def test_it_says_which_rows_are_too_few_for_a_stage(records, tmp_path):
    rows = [*only(records[:30], "doc_zh", "summary_en"), *only(records[30:33], *TARGET)]
    flags = ("--train", write_jsonl(tmp_path / "rows.jsonl", rows), "--backbone", "none")
    outcome = run(*LANGS, *flags, "--dry-run", "--out", tmp_path)
    assert list(planned(outcome)) == ["combined"]
    assert outcome.err.count("Only 3 rows have doc_en and summary_en") == 1


def test_rows_are_counted_once_and_every_column_is_checked(records, tmp_path):
    def plan(rows):
        train = write_jsonl(tmp_path / "rows.jsonl", rows)
        flags = ("--train", train, "--backbone", "none", "--dry-run", "--out", tmp_path)
        return run(*LANGS, *flags)

    assert plan(records).ok().err.count("train: 103 rows in") == 1
    plan([{**row, "doc_en": row["doc_zh"]} for row in records]).refused("doc_en", "in zh")


def test_every_other_recipe_runs_under_auto(bert, files, parallel, tmp_path):
    recipes = "sinkhorn", "ncls-ms", "mclas"
    run(*recipes, *files.flags, *bert, *QUICK, "--out", tmp_path).ok()
    for recipe in recipes:
        config = json.loads((tmp_path / recipe / "model/config.json").read_bytes())
        assert config["network"]["copying"]
        assert config["source"]["selects"]
    recipes = "ncls", "tltran", "pivot", "gen-attn", "pseudo-summary"
    outcome = run(*recipes, *files.flags, *parallel, "--dry-run", "--out", tmp_path).ok()
    assert "start from scratch" in outcome.err
    run(*files.flags, "--preset", "tiny", *QUICK, "--out", tmp_path).refused("decoding.samples")


def test_from_scratch_it_copies_names_that_it_has_never_seen_and_goes_on_training(tmp_path):
    generator = random.Random(0)

    def rows(count, word):
        names = ("".join(generator.sample(string.ascii_uppercase, 4)) for _ in range(count))
        return [{"doc_zh": f"新的{n}今天开放了。", "summary_en": f"{n} {word}"} for n in names]

    def share_right(out, word):
        test = rows(40, word)
        found = Summarizer.load(out / "combined/model").summarize([row["doc_zh"] for row in test])
        return sum(a == row["summary_en"] for a, row in zip(found, test, strict=True)) / 40

    common = (*LANGS, "--no-report", "--no-text-check", "--set", "decoding.samples=6")
    train = "--train", write_jsonl(tmp_path / "old.jsonl", rows(300, "opens"))
    small = (*set_all(shape(32)), "--set", "all.lr=0.01", "--backbone", "none", "--vocab-size", 310)
    run(*common, *train, *small, "--max-update", 120, "--out", tmp_path / "old").ok()
    assert share_right(tmp_path / "old", "opens") > 0.8

    train = "--train", write_jsonl(tmp_path / "new.jsonl", rows(60, "is open"))
    more = (*common, *train, "--start-from", tmp_path / "old/combined/model", "--out", tmp_path)
    assert "--lr 0.0005" in run(*more, "--dry-run").ok().out
    assert trained(run(*more, "--set", "all.lr=0.01", "--max-update", 60)) == ["combined"]
    assert share_right(tmp_path, "is open") > 0.8


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("large"), without(demo_records(3000, seed=1), "doc_en")
    files = write_jsonl(folder / "a.jsonl", rows), write_jsonl(folder / "b.jsonl", demo_pairs(500))
    return (*LANGS, "--train", files[0], "--parallel", files[1], "--backbone", "none", "--dry-run")


def test_the_plan_follows_the_minutes_and_keeps_to_its_machine(large, tmp_path):
    long, short = (run(*large, "--minutes", n, "--out", tmp_path).ok() for n in (500, 5))
    assert int(re.search(r"take about (\d+) min", short.err)[1]) in (4, 5)
    assert "With --minutes" in short.err
    assert "With --minutes" not in long.err
    shares = {name: planned(short)[name] / updates for name, updates in planned(long).items()}
    assert shares["translation"] < shares["combined"] < 1
    assert run(*large, "--minutes", 5, "--out", tmp_path).out == short.out

    Machine(has_gpu=False, threads=4).keep(tmp_path)
    elsewhere = run(*large, "--minutes", 5, "--out", tmp_path)
    assert "The plan for 4 CPU threads" in elsewhere.err
    assert planned(elsewhere)["combined"] > planned(short)["combined"]
    run(*large, "--minutes", 5, "--preset", "tiny", "--out", tmp_path).refused("--minutes", "auto")


def test_a_processor_with_bf16_gets_more_updates_in_the_same_minutes(large, tmp_path, monkeypatch):
    def plan(*flags):
        return run(*large, "--minutes", 5, "--out", tmp_path, *flags).ok()

    without = planned(plan())
    monkeypatch.setenv("FAIRSEQ_CLS_BF16", "1")
    assert "with bf16" in (faster := plan()).err
    assert planned(faster)["combined"] > 1.5 * without["combined"]
    assert planned(plan("--fp32")) == without
    Machine(has_gpu=False, threads=1, has_bf16=True).keep(tmp_path)
    monkeypatch.setenv("FAIRSEQ_CLS_BF16", "0")
    assert "1 CPU thread with bf16" in plan().err


def test_pairs_are_read_again_in_the_target_language_only_if_there_is_time(tmp_path):
    train = write_jsonl(tmp_path / "rows.jsonl", demo_records(1500, seed=1))
    flags = (*LANGS, "--train", train, "--backbone", "none", "--dry-run", "--out", tmp_path)
    assert "target-summaries" in planned(run(*flags, "--minutes", 500))
    assert "target-summaries" not in planned(run(*flags, "--minutes", 3))
    assert "target-summaries" in planned(run(*flags, "--minutes", 3, "--triples", 500))


def test_short_of_passes_no_time_goes_to_the_same_rows_in_their_own_language(large, tmp_path):
    def stages(*flags):
        return planned(run(*large, *flags, "--out", tmp_path))

    assert "source-summaries" in stages("--minutes", 20)
    assert list(stages("--minutes", 1)) == ["translation", "combined"]
    assert "source-summaries" in stages("--minutes", 1, "--triples", 2000)


def test_documents_are_read_whole_where_the_minutes_allow(records, tmp_path):
    rows = [{**row, "doc_zh": row["doc_zh"] * 10} for row in only(records, "doc_zh", "summary_en")]
    flags = (*LANGS, "--train", write_jsonl(tmp_path / "a.jsonl", rows * 30), "--backbone", "none")
    said = (run(*flags, "--minutes", n, "--dry-run", "--out", tmp_path).ok().err for n in (500, 3))
    long, short = (int(re.search(r"whole up to (\d+) pieces", each)[1]) for each in said)
    assert short < long == 512


@pytest.mark.parametrize(
    ("languages", "has_gpu", "name"),
    [
        (("zh-TW", "en"), False, MINI_LM),
        (("sw", "en"), False, "FacebookAI/xlm-roberta-base"),
        (("ja", "fr"), True, "facebook/mbart-large-50"),
        (("en", "da"), True, "google/mt5-base"),
    ],
)
def test_the_backbone_suits_the_languages_and_the_device(languages, has_gpu, name):
    assert choose_backbone(languages, has_gpu) == name


def test_the_default_starts_from_a_pretrained_model(files, tmp_path):
    outcome = run(*files.flags, "--dry-run", "--out", tmp_path / real(MINI_LM)).ok()
    assert f"start from {MINI_LM}" in outcome.err
    assert "--arch teacher_student_copying --backbone" in outcome.out


@pytest.mark.parametrize(
    ("target", "more", "fewest_updates", "start"),
    [
        ("fr", (), 1, "google-t5/t5-small"),
        ("fr", (), 300, MINI_LM),
        ("fr", ("--minutes", 5, "--set", "combined.max-update=5000"), 1, MINI_LM),
        ("fr", ("combined", "ncls"), 1, MINI_LM),
        ("es", (), 1, MINI_LM),
        ("fr,de", (), 1, MINI_LM),
    ],
)
def test_t5_is_the_start_where_it_knows_both_languages_and_has_time_to_learn(
    target, more, fewest_updates, start, records, tmp_path, monkeypatch
):
    monkeypatch.setattr("fairseq_cls.recipes.auto._UPDATES_FOR_T5", fewest_updates)
    columns = {"doc_en": "doc_en", **{f"summary_{t}": "summary_en" for t in target.split(",")}}
    rows = [{column: row[like] for column, like in columns.items()} for row in records]
    train = "--train", write_jsonl(tmp_path / "rows.jsonl", rows), "--no-text-check"
    flags = ("--source-lang", "en", "--target-lang", target, *train, "--start-from", "scratch")
    outcome = run(*more, *flags, "--dry-run", "--out", tmp_path / real(start)).ok()
    assert f"start from {start}" in outcome.err


def test_with_no_network_the_message_names_the_way_out(files, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    run(*files.flags, "--out", tmp_path / "run").refused(MINI_LM, "--backbone none")
