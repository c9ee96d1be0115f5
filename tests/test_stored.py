"""What earlier releases wrote still opens."""

import json
import shutil

import pytest

import cipher
from fairseq_cls import Summarizer
from fairseq_cls.inference.relay import trace_relay
from support import LANGS, PLUGIN, ROOT, TASK, cli, distil, fairseq, hypotheses, same_weights, train


@pytest.fixture(params=["v1"])
def stored(request, tmp_path):
    return shutil.copytree(ROOT / "tests/stored" / request.param, tmp_path / "stored")


def test_a_model_folder_gives_the_same_summaries(stored):
    rows = [json.loads(line) for line in (stored / "rows.jsonl").read_bytes().splitlines()]
    summaries = Summarizer.load(stored / "model").summarize([row["doc_zh"] for row in rows])
    assert summaries == [row["summary_en"] for row in rows]


def test_a_checkpoint_exports_and_resumes(stored, tmp_path):
    cli("export", stored / "checkpoint.pt", "--out", tmp_path / "model").ok()
    assert same_weights(tmp_path / "model", stored / "model")
    resumed = train(
        stored / "data", tmp_path, *TASK, "--restore-file", stored / "checkpoint.pt", updates=151
    )
    assert "@ 150 updates" in resumed.ok().out


def test_a_data_folder_trains_and_generates(stored, tmp_path):
    distil(stored / "data", tmp_path, stored / "model").ok()
    generated = fairseq(
        "generate", stored / "data", *PLUGIN, *TASK, "--path", stored / "checkpoint.pt"
    )
    assert hypotheses(generated.ok())[2].replace(" ", "") == "▁Berlin▁rice▁exports▁fall"


def test_a_run_folder_keeps_its_steps_and_results(stored):
    before = json.loads((stored / "run/results.json").read_bytes())["recipes"]["monolingual"]
    rows = ("--train", stored / "rows.jsonl", "--valid", stored / "rows.jsonl")
    outcome = cli(
        "run", "monolingual", *LANGS, *rows, "--teacher", stored / "model", "--out", stored / "run"
    )
    assert outcome.ok().err.count("done before") == 2
    assert "writes en, not zh" in outcome.err
    after = json.loads((stored / "run/results.json").read_bytes())["recipes"]["monolingual"]
    assert after["valid"]["rouge1"] == before["valid"]["rouge1"]


@pytest.mark.parametrize("relay", ["top", "dense"])
def test_back_translated_data_keeps_its_alignments(stored, tmp_path, relay):
    data = stored / "back-translated"
    flags = ("--criterion", "gen_attn_teach", "--teacher", data / "model", "--relay", relay)
    train(data, tmp_path, *flags).ok()
    options = {"split": "train", "line": 1, "k": 4, "layer": None, "dense": relay == "dense"}
    example = trace_relay(data, data / "model", tmp_path / "checkpoint_best.pt", **options)
    links = zip(example.document[:-1], example.alignment.argmax(axis=1), strict=False)
    assert all(cipher.meaning(piece) in example.source[i] for piece, i in links)


def test_a_rating_study_is_tallied(stored):
    result = json.loads(cli("ratings", stored / "study", "--format", "json").ok().out)
    assert result["systems"]["gold"] == {"best": 0.5, "worst": 0.5, "preference": 0}
