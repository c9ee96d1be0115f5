"""Pretrained encoders: in miniature, and the real ones where they can be downloaded."""

import json
import shutil
from argparse import Namespace
from types import SimpleNamespace

import pytest
import torch
import transformers
from fairseq.checkpoint_utils import load_checkpoint_to_cpu
from fairseq.models import ARCH_CONFIG_REGISTRY
from torch.testing import assert_close

import samples
from fairseq_cls import Summarizer
from fairseq_cls.data.codec import Codec
from fairseq_cls.data.dataset import network_input
from fairseq_cls.models.kinds import open_backbone
from fairseq_cls.models.teacher_student import TeacherStudentModel
from fairseq_cls.text.vocabulary import learn_vocabulary
from miniatures import real, tiny_encoder
from support import (
    CROSS_ENTROPY,
    LANGS,
    PLUGIN,
    TASK,
    TOY,
    cli,
    distil,
    executable,
    fairseq,
    hypotheses,
    shape,
    train,
    trained,
    weights,
    write_jsonl,
)

MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
UNCASED, XLM_R = (
    pytest.param(name, marks=pytest.mark.downloads)
    for name in ("google-bert/bert-base-multilingual-uncased", "FacebookAI/xlm-roberta-base")
)
TEXTS = ["北京新大桥开放。", "Cairo opens a new bridge, on Monday.", "a", "Rửa xe đạp ở nhà."]


@pytest.fixture(scope="module")
def bert(tmp_path_factory, records):
    texts = [text for row in records for text in row.values()]
    return tiny_encoder("bert", tmp_path_factory.mktemp("bert"), texts + samples.all_text())


@pytest.fixture(scope="module")
def taught(tmp_path_factory, files, bert):
    """A teacher and a student from the stock commands. The backbone is gone after the teacher."""
    folder = tmp_path_factory.mktemp("backbone")
    copy = shutil.copytree(bert, folder / "bert")
    cli("prepare", *files.flags, "--backbone", copy, "--out", folder / "data").ok()
    rates = ("--lr", 1e-2, "--encoder-lr", 1e-4, "--lr-scheduler", "fixed", "--warmup-updates", 0)
    flags = (*TASK, *CROSS_ENTROPY, *shape(16), *rates)
    train(folder / "data/teacher", folder / "teacher", *flags, "--backbone", copy, updates=1).ok()
    shutil.rmtree(copy)
    teacher = folder / "teacher/checkpoint_last.pt"
    distil(folder / "data", folder / "student", teacher).ok()
    student = folder / "student/checkpoint_last.pt"
    return SimpleNamespace(data=folder / "data", teacher=teacher, student=student, flags=flags)


@pytest.mark.parametrize(
    "name", ["bert", "bert-uncased", "xlm-roberta", MULTILINGUAL_BERT, UNCASED, XLM_R]
)
def test_states_equal_the_librarys_on_a_padded_batch(name, tmp_path):
    name = real(name) if "/" in name else str(tiny_encoder(name, tmp_path, TEXTS))
    backbone = open_backbone(name)
    codec = Codec("", backbone.vocabulary, backbone.max_lengths[0])
    args = Namespace(**backbone.network, decoder_layers=1)
    ARCH_CONFIG_REGISTRY["teacher_student_tiny"](args)
    task = SimpleNamespace(source_dictionary=codec.dictionary, target_dictionary=codec.dictionary)
    model = TeacherStudentModel.build_model(args, task).eval()
    backbone.initialise(model, codec.vocabulary, codec.vocabulary)

    texts = [*TEXTS, "a " * 600]
    batch = network_input([codec.ids(t) for t in texts])
    limit = {"truncation": True, "max_length": backbone.max_lengths[0] + 1}
    theirs = transformers.AutoTokenizer.from_pretrained(name)(
        texts, padding=True, return_tensors="pt", **limit
    )
    with torch.no_grad():
        ours = model.encoder(**batch)
        expected = transformers.AutoModel.from_pretrained(name)(**theirs).last_hidden_state[:, 1:]
    mask = theirs["attention_mask"][:, 1:].bool()
    assert torch.equal(~ours["encoder_padding_mask"][0], mask)
    assert_close(ours["encoder_out"][0].transpose(0, 1)[mask], expected[mask], atol=1e-5, rtol=0)


def test_encoder_and_decoder_learn_at_their_own_rates(taught, bert):
    """Adam's first step moves a weight by its rate. The decoder starts with BERT's embeddings."""
    before, after = (
        transformers.AutoModel.from_pretrained(bert).state_dict(),
        weights(taught.teacher),
    )
    name = "encoder.layer.1.output.dense.weight"
    assert (after[f"encoder.model.{name}"] - before[name]).abs().max() == pytest.approx(
        1e-4, rel=0.01
    )
    table = before["embeddings.word_embeddings.weight"][after["encoder.library_ids"]]
    assert (after["decoder.embed_tokens.weight"] - table).abs().max() == pytest.approx(
        1e-2, rel=0.01
    )


def test_both_rates_follow_the_schedule_through_a_resume(taught, tmp_path):
    for updates in (2, 4):
        flags = ("--lr", 1e-3, "--encoder-lr", 1e-5, "--warmup-updates", 10)
        distil(taught.data, tmp_path, taught.teacher, *flags, updates=updates).ok()
    state = load_checkpoint_to_cpu(str(tmp_path / "checkpoint_last.pt"))
    rates = [group["lr"] for group in state["last_optimizer_state"]["param_groups"]]
    assert rates == pytest.approx([4e-4, 4e-6])


def test_the_model_folder_needs_no_network_and_no_backbone(taught, tmp_path, records):
    generated = fairseq(
        "generate", taught.data, *PLUGIN, "--path", taught.student, "--max-len-b", 4
    )
    assert len(hypotheses(generated.ok())) == 21
    cli("export", taught.student, "--out", tmp_path / "model").ok()
    assert str(taught.data.parent) not in (tmp_path / "model/config.json").read_text()
    document = records[0]["doc_zh"]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    outcome = executable(
        "fairseq-cls", "summarize", tmp_path / "model", stdin=document.encode(), env=offline
    )
    assert outcome.ok().out.splitlines() == Summarizer.load(tmp_path / "model").summarize(
        [document]
    )


def test_zero_shot_and_supervised_recipes_take_a_backbone(files, parallel, bert, tmp_path):
    flags = (
        *files.flags,
        *TOY,
        "--backbone",
        bert,
        *parallel,
        "--out",
        tmp_path / "run",
    )
    recipes = ["ncls-ms", "mclas", "gen-attn", "pseudo-summary"]
    assert set(recipes) < set(trained(cli("run", *recipes, *flags)))
    for recipe in recipes:
        assert "encoder.library_ids" in weights(tmp_path / "run" / recipe / "model")
    assert "encoder.library_ids" not in weights(tmp_path / "run/gen-attn/translator")
    cli("run", "pivot", *flags).refused("pivot", "--backbone none")


@pytest.mark.parametrize("name", ["learned", MULTILINGUAL_BERT, XLM_R])
def test_arabic_japanese_and_vietnamese_come_back_from_their_pieces(name):
    rows = [row for lang in ("ar", "ja", "vi") for row in samples.how_to(lang)]
    texts = [text for row in rows for text in row.values()]
    learned = name == "learned"
    vocabulary = learn_vocabulary([texts], 600) if learned else open_backbone(real(name)).vocabulary
    codec = Codec("", vocabulary, 200)
    assert [codec.decode(codec.ids(text)) for text in texts] == texts


def test_a_tokenizer_that_strips_marks_is_pointed_out(tmp_path, bert):
    rows = write_jsonl(tmp_path / "rows.jsonl", samples.how_to("vi"))
    uncased = tiny_encoder("bert-uncased", tmp_path / "uncased", samples.all_text())
    flags = (
        "--source-lang",
        "en",
        "--target-lang",
        "vi",
        "--train",
        rows,
        "--out",
        tmp_path / "run",
    )
    for backbone, warns in ((uncased, True), (bert, False)):
        said = cli("run", "ncls", *flags, "--backbone", backbone, "--dry-run").ok().err
        assert ("removes the accents" in said) == warns


def test_what_cannot_work_is_refused_before_training(files, data, teacher, taught, bert, tmp_path):
    def run(*flags):
        return cli(
            "run", "sinkhorn", *LANGS, "--train", files.train, "--out", tmp_path / "run", *flags
        )

    transformers.PegasusConfig().save_pretrained(tmp_path / "other")
    run("--backbone", tmp_path / "other").refused("pegasus model", "an encoder like")
    run("--backbone", tmp_path / "no such/folder").refused("cannot be loaded")
    run("--backbone", bert, "--max-source-length", 66).refused("allows up to 65")
    run("--backbone", bert, "--teacher", teacher).refused("Leave out --backbone")
    remote = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "other/config.json").write_text(json.dumps(remote))
    (tmp_path / "other/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    run("--backbone", tmp_path / "other").refused("cannot be loaded")
    assert not (tmp_path / "ran").exists()
    train(data, tmp_path / "a", *taught.flags, "--backbone", bert).refused(
        "Prepare the data with --backbone"
    )
    distil(taught.data, tmp_path / "b", taught.teacher, "--start-from", "scratch").refused(
        "--backbone"
    )
    assert not (tmp_path / "run").exists()
