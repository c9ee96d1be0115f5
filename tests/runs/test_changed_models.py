"""A model that has changed is never taken for the one that it was."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from fairseq_cls import Summarizer, UserError
from fairseq_cls.criterions.named_sums import SinkhornKDCriterion
from fairseq_cls.criterions.terms.sinkhorn import Sinkhorn
from fairseq_cls.store import checkpoint
from miniatures import real, tiny_seq2seq, tiny_translator
from support import (
    CROSS_ENTROPY,
    LANGS,
    ROOT,
    TASK,
    TOY,
    built,
    cli,
    results,
    train,
    trained,
    weights,
)

STORED = ROOT / "tests/stored"


def planned(*flags):
    """The folders of the steps that train."""
    return {
        line for line in cli("run", *flags, "--dry-run").ok().out.splitlines() if "# in " in line
    }


@pytest.mark.parametrize(
    ("recipe", "flag"),
    [("ncls", "--start-from"), ("ncls", "--teacher"), ("summarize-translate", "--summarizer")],
)
def test_a_change_in_a_subfolder_redoes_the_steps(tmp_path, records, recipe, flag):
    model, rows = shutil.copytree(STORED / "v3/model", tmp_path / "model"), STORED / "v3/rows.jsonl"
    config = json.loads((model / "config.json").read_bytes())
    (model / "config.json").write_text(
        json.dumps({**config, "target": {**config["target"], "lang": "zh"}})
    )
    flags = (recipe, *LANGS, flag, model, "--out", tmp_path / "run", "--no-report")
    if flag == "--summarizer":
        flags += ("--translator", tiny_translator("m2m", tmp_path, records))
    else:
        flags += ("--train", rows, "--valid", rows, "--max-update", 1)
    first = built(cli("run", *flags))
    assert built(cli("run", *flags)) == []
    stored = load_file(file := model / "transformers/model.safetensors")
    save_file({name: 2 * weight for name, weight in stored.items()}, file, {"format": "pt"})
    assert built(cli("run", *flags)) == [step for step in first if "baselines" not in step]


def test_the_dictionaries_beside_a_stock_checkpoint_are_inputs_too(tmp_path, stock, files):
    for path in (stock.checkpoint, *stock.data.glob("dict.*")):
        shutil.copy(path, tmp_path)
    flags = (
        "ncls",
        *files.flags,
        "--start-from",
        tmp_path / stock.checkpoint.name,
        "--out",
        tmp_path / "run",
    )
    before, lines = planned(*flags), (tmp_path / "dict.tgt.txt").read_text().splitlines(True)
    (tmp_path / "dict.tgt.txt").write_text("".join(reversed(lines)))
    assert not before & planned(*flags)


@pytest.mark.parametrize("corrected", [Sinkhorn, SinkhornKDCriterion])
def test_a_corrected_loss_retrains_only_its_own_steps(tmp_path, files, monkeypatch, corrected):
    flags = ("ncls", "sinkhorn", *files.flags, "--out", tmp_path)
    before = planned(*flags)
    monkeypatch.setattr(corrected, "revision", 1)
    (redone,) = planned(*flags) - before
    assert "steps/sinkhorn-" in redone


def second_half_zeroed(data):
    return data[: len(data) // 2].ljust(len(data), b"\0")


def last_lines_swapped(data):
    *lines, one, other = data.splitlines(True)
    return b"".join([*lines, other, one])


@pytest.mark.parametrize(
    ("version", "name", "damage"),
    [
        (1, "model.safetensors", second_half_zeroed),
        (3, "transformers/model.safetensors", second_half_zeroed),
        (1, "dict.target.txt", last_lines_swapped),
        (1, "config.json", lambda data: data.replace(b'"beam": 5', b'"beam": "8"')),
        (1, "config.json", lambda data: data.replace(b'"max_length": 64', b'"max_length": "64"')),
        (
            1,
            "config.json",
            lambda data: data.replace(b'"encoder_layers": 1', b'"encoder_layers": "1"'),
        ),
    ],
)
def test_a_damaged_file_of_a_model_folder_is_named(tmp_path, version, name, damage):
    cli("export", STORED / f"v{version}/checkpoint.pt", "--out", model := tmp_path / "model").ok()
    (model / name).write_bytes(damage((model / name).read_bytes()))
    cli("summarize", model, STORED / "v1/rows.jsonl").refused(model / name)


def test_a_checkpoint_with_damaged_weights_is_refused(tmp_path):
    data = (STORED / "v1/checkpoint.pt").read_bytes()
    weight = weights(STORED / "v1/checkpoint.pt")["encoder.layers.0.fc1.weight"].numpy().tobytes()
    (tmp_path / "a.pt").write_bytes(data.replace(weight, bytes(len(weight))))
    cli("export", tmp_path / "a.pt", "--out", tmp_path / "model").refused("a.pt is not a whole")


def test_running_out_of_memory_is_not_called_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(
        checkpoint, "load_checkpoint_to_cpu", lambda _: torch.empty(2**60, dtype=torch.uint8)
    )
    cli("export", STORED / "v1/checkpoint.pt", "--out", tmp_path).refused(
        "Out of memory", "checkpoint.pt"
    )


def test_a_full_temporary_folder_is_not_blamed_on_the_output(tmp_path, monkeypatch):
    def save(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("ctranslate2.specs.TransformerSpec.save", save)
    with pytest.raises(UserError, match="TMPDIR"):
        Summarizer.load(STORED / "v1/model")
    cli("summarize", STORED / "v1/model", "--output", tmp_path / "a.txt").refused("TMPDIR")


def test_a_hugging_face_model_is_a_starting_point_or_a_teacher(tmp_path, files, records):
    name = tiny_seq2seq(
        "mbart50", tmp_path / "mbart", [text for row in records for text in row.values()]
    )
    flags = (
        *LANGS,
        "--train",
        files.train,
        *TOY[-5:],
        "--max-source-length",
        20,
        "--out",
        tmp_path / "run",
    )
    assert planned("ncls", *flags, "--start-from", name) == planned(
        "ncls", *flags, "--backbone", name, "--start-from", "scratch"
    )
    assert trained(cli("run", "sinkhorn", *flags, "--teacher", name)) == ["sinkhorn"]
    assert results(tmp_path / "run")["sinkhorn"]["valid"]["rows"] == 4
    cli(
        "prepare",
        *files.flags,
        "--teacher",
        name,
        "--max-source-length",
        20,
        "--out",
        tmp_path / "data",
    ).ok()
    train(
        tmp_path / "data",
        tmp_path / "saved",
        *TASK,
        *CROSS_ENTROPY,
        "--start-from",
        name,
        updates=1,
    ).ok()


def test_a_starting_point_can_be_named_as_on_the_hub(tmp_path, files):
    flags = (
        "--source-lang",
        "en",
        "--target-lang",
        "fr",
        "--column",
        "summary_fr=id",
        "--no-text-check",
    )
    assert (
        len(
            planned(
                "ncls",
                *flags,
                "--train",
                files.train,
                "--start-from",
                real("google-t5/t5-small"),
                "--out",
                tmp_path,
            )
        )
        == 1
    )
