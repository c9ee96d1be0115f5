"""Pipelines that learn, and students of any summarizer."""

import json
import re
from types import SimpleNamespace

import pytest

from chat_server import chat_server, completion, quoted_text
from fairseq_cls import Summarizer
from fairseq_cls.models.seq2seq.library import load_seq2seq
from fairseq_cls.stages.contest import _outcome
from fairseq_cls.store.checkpoint import read_model
from miniatures import real, tiny_encoder, tiny_seq2seq
from support import LANGS, TOY, cli, results, trained, weights, without, write_jsonl

FROM_ENGLISH = ("--source-lang", "en", "--target-lang", "zh")


@pytest.fixture(scope="module")
def models(tmp_path_factory, records):
    folder, texts = tmp_path_factory.mktemp("models"), [t for r in records for t in r.values()]
    bert = str(tiny_encoder("bert", folder / "bert", texts))
    return SimpleNamespace(bert=bert, t5=tiny_seq2seq("t5", folder / "t5", texts))


def test_tltran_delivers_the_pretrained_translator_that_it_has_tuned(models, records, tmp_path):
    rows = write_jsonl(tmp_path / "rows.jsonl", records[:2])
    flags = ("--summarizer", models.t5, "--translator", models.t5, "--valid", rows, *TOY[-5:])
    outcome = cli("run", "tltran", *LANGS, "--train", rows, *flags, "--out", tmp_path)
    assert trained(outcome) == ["tltran"]
    folder, (tuned,) = tmp_path / "tltran/model", tmp_path.glob("steps/tltran-model-*")
    prefix = json.loads((folder / "config.json").read_bytes())["pipeline"]["prefix"]
    assert prefix == read_model(tuned).kind.config.prefix == "translate Chinese to English: "
    before, after = map(load_seq2seq, (models.t5, str(folder / "translator")))
    assert after.shared.weight.equal(weights(tuned)["encoder.model.embed_tokens.weight"])
    assert not after.shared.weight.equal(before.shared.weight)
    assert not after.generation_config.no_repeat_ngram_size


def test_combined_also_builds_a_pipeline_and_delivers_the_better(
    models, records, tmp_path, monkeypatch
):
    monkeypatch.setattr("fairseq_cls.recipes.auto.choose_backbone", lambda *_: models.bert)
    monkeypatch.setattr("fairseq_cls.recipes.pipelines._SIZES", [(models.t5, [])])
    rows = [{**row, "summary_en": f"{row['summary_en']}, " * 2} for row in records[:14]]
    train = "--train", write_jsonl(tmp_path / "rows.jsonl", without(rows, "doc_zh"))
    flags = (*FROM_ENGLISH, *train, "--translator", f"en-zh={models.t5}", *TOY, "--out", tmp_path)
    outcome = cli("run", *flags, preset=None)
    assert {"combined", "pipeline-summarizer", "pipeline-translator"} < set(trained(outcome))
    contest = results(tmp_path)["combined"]["contest"]
    assert f"combined is the {contest['winner']}" in outcome.out
    is_pipeline = (tmp_path / "combined/model/translator").is_dir()
    assert is_pipeline == (contest["winner"] == "pipeline")
    (summarizer,) = tmp_path.glob("steps/pipeline-summarizer-model-*/config.json")
    assert json.loads(summarizer.read_bytes())["decoding"]["no_repeat_ngram"] not in (1, 2, 3)


@pytest.mark.parametrize(("scores", "winner"), [((0.2, 0.3), "second"), ((0.3, 0.3), "first")])
def test_the_higher_score_wins_and_else_the_first(scores, winner, tmp_path):
    files = {name: tmp_path / name for name in ("first", "second")}
    for file, score in zip(files.values(), scores, strict=True):
        file.write_text(str(score))
    assert _outcome(files)["winner"] == winner


@pytest.mark.downloads
def test_the_pipeline_shrinks_with_the_minutes(records, tmp_path):
    real("google/flan-t5-base")
    rows = [{**row, "summary_fr": "Le conseil a ouvert le nouveau pont."} for row in records * 8]
    train = "--train", write_jsonl(tmp_path / "rows.jsonl", rows)
    flags = ("--source-lang", "en", "--target-lang", "fr", *train, "--dry-run", "--out", tmp_path)
    plans = (cli("run", *flags, "--minutes", n, preset=None).ok().err for n in (200, 10, 2))
    found = [re.findall(r"also fine-tune \S+-(\w+)", plan) for plan in plans]
    assert found == [["base"], ["small"], []]


def test_a_server_teaches_and_is_asked_nothing_twice(records, tmp_path, monkeypatch):
    monkeypatch.setattr("fairseq_cls.inference.job.open_sentence_encoder", lambda _: None)
    answers = {row["doc_zh"]: row["summary_zh"] for row in records[:24]}
    answers |= {row["summary_zh"]: row["summary_en"] for row in records[:24]}
    answers[records[3]["doc_zh"]] = answers["98765"] = "98765"  # a number that it lacks
    documents = [{"doc_zh": row["doc_zh"]} for row in records[:24]]
    valid = write_jsonl(tmp_path / "valid.jsonl", records[30:33])

    def run(rows, *more):
        train = write_jsonl(tmp_path / "rows.jsonl", rows)
        flags = ("--train", train, "--valid", valid, "--backbone", "none", "--out", tmp_path, *more)
        return cli("run", *LANGS, "--taught-by", server.url, *TOY, *flags, preset=None)

    def asked():
        return [text for text in map(quoted_text, server.requests) if {"doc_zh": text} in documents]

    with chat_server(lambda request: completion(answers[quoted_text(request)])) as server:
        run(documents[:20], "--dry-run").ok()
        assert not server.requests
        outcome = run([*documents[:20], records[40]])
        assert trained(outcome) == ["pseudo-summary"]
        assert "1 of 20 rows are left out" in outcome.err and "(at 4)" in outcome.err
        (data,) = tmp_path.glob("steps/student-data-*/manifest.json")
        assert json.loads(data.read_bytes())["counts"]["train"]["summary_en"]["rows"] == 20
        assert set(asked()) == {row["doc_zh"] for row in documents[:20]}

        server.requests.clear()
        assert "left out" not in run(documents, "--keep-flagged").ok().err
        assert sorted(asked()) == sorted(row["doc_zh"] for row in documents[20:])
        run(records[:20]).refused("Every row has a summary_en")
    assert "lookup" in results(tmp_path)["pseudo-summary"]["valid"]["baselines"]
    assert len(Summarizer.load(tmp_path / "pseudo-summary/model").summarize(["北京"])) == 1


def test_a_pretrained_student_searches_greedily_and_may_repeat_a_name(
    models, records, tmp_path, monkeypatch
):
    monkeypatch.setattr("fairseq_cls.inference.job.open_sentence_encoder", lambda _: None)
    train = write_jsonl(tmp_path / "rows.jsonl", [{"doc_zh": r["doc_zh"]} for r in records[:14]])
    flags = ("--train", train, "--backbone", models.t5, "--keep-flagged", "--out", tmp_path)
    with chat_server(lambda _: completion(records[0]["summary_en"])) as server:
        cli("run", *LANGS, "--taught-by", server.url, *TOY, *flags, preset=None).ok()
    search = json.loads((tmp_path / "pseudo-summary/model/config.json").read_bytes())["decoding"]
    assert (search["beam"], search["no_repeat_ngram"]) == (1, 8)


def test_t5_is_the_student_where_it_knows_both_languages(records, tmp_path, monkeypatch):
    monkeypatch.setattr("fairseq_cls.recipes.auto._UPDATES_FOR_T5", 1)
    t5, documents = real("google-t5/t5-small"), [{"doc_en": row["doc_en"]} for row in records]
    train = "--train", write_jsonl(tmp_path / "rows.jsonl", documents), "--dry-run"
    flags = ("--source-lang", "en", "--target-lang", "de", *train, "--out", tmp_path / "run")
    outcome = cli("run", *flags, "--taught-by", "auto", preset=None).ok()
    assert f"start from {t5}" in outcome.err
    assert outcome.err.count("translates en to de") == 1


def test_a_teacher_that_cannot_serve_is_refused_before_any_work(tmp_path):
    def run(*flags):
        return cli("run", *flags, *LANGS, "--train", rows, "--out", tmp_path / "run")

    rows = write_jsonl(
        tmp_path / "rows.jsonl", [{"doc_zh": f"第{n}座桥开放了。"} for n in range(9)]
    )
    run("--taught-by", tmp_path / "model").refused("not a model folder")
    run("ncls", "--taught-by", "auto").refused("--taught-by is for pseudo-summary")
    run("--sentences", 1).refused("are for --taught-by")
    assert not (tmp_path / "run").exists()
