"""Nothing of a document is deleted on its way through a model, and nothing is made up for it."""

import random

import pytest
import sentencepiece
import torch

from fairseq_cls import Summarizer
from fairseq_cls.inference.decoders.fairseq import FairseqDecoder
from fairseq_cls.inference.translation.documents import translate_documents
from fairseq_cls.inference.translation.opening import open_translator
from fairseq_cls.models.kinds import open_backbone
from fairseq_cls.store.checkpoint import read_model
from miniatures import real
from spreadsheets import load, save
from support import (
    CROSS_ENTROPY,
    LANGS,
    PLUGIN,
    ROOT,
    TASK,
    cli,
    fairseq,
    hypotheses,
    shape,
    train,
    write_jsonl,
)

T5 = "google-t5/t5-small"
STORED = ROOT / "tests/stored/v1"
ODD = ["5 µm", "10^3", "< 5", "Łódź", "20 m²", "f{x}", "北京"]
SENTENCES = ["The filter is 5 µm wide.", "There are 10^3 cells.", "It takes < 5 minutes."]
SENTENCES += [
    "He lives in Łódź.",
    "The room has 20 m² of floor.",
    "Call f{x} now.",
    "We saw 北京 today.",
]


def pipeline(tmp_path_factory, summarizer, target="fr"):
    run = tmp_path_factory.mktemp("pipeline")
    models = ("--summarizer", real(summarizer), "--translator", real(T5))
    cli("run", "--source-lang", "en", "--target-lang", target, *models, "--out", run).ok()
    return run / "summarize-translate/model"


@pytest.fixture(scope="module")
def t5(tmp_path_factory):
    return pipeline(tmp_path_factory, T5)


def test_what_a_translator_cannot_spell_is_carried_through(t5):
    for odd, summary in zip(ODD, Summarizer.load(t5).summarize(SENTENCES), strict=True):
        assert odd in summary
        assert len(summary.split()) > len(odd.split()) + 1


def test_it_is_also_kept_where_it_is_all_of_a_document(t5):
    alone = [*ODD[:4], "Änderungen"]
    assert all(map(str.__contains__, Summarizer.load(t5).summarize(alone), alone))


def test_a_word_that_a_translator_cannot_write_is_put_another_way():
    translator = open_translator(real(T5), "en", "de", None)
    changes, doctors = translate_documents(translator, ["Changes", "Doctors say no."], beam=1)
    assert "änderungen" in changes.text.lower()
    assert not doctors.text.startswith("rzte")


def test_a_pretrained_vocabulary_respells_what_it_lacks():
    vocabulary = open_backbone(real(T5)).vocabulary
    for text, written in {
        "10^3 < 5 ~ {x} 10²": "10^3 < 5 ~ {x} 10²",
        "Änderungen in Łódź, 5 µm": "änderungen in Lódz, 5 um",
        "R&amp;D &eacute;": "R&amp;D &eacute;",
    }.items():
        assert vocabulary.join(vocabulary.split(text)) == written
    restored = vocabulary.speller.restore("Um 5 um in Lódz, um acht", "At 5 µm in Łódź")
    assert restored == "Um 5 µm in Łódź, um acht"
    generator = random.Random(0)
    for _ in range(50):
        text = " ".join("".join(generator.choices("ab<^Łµ北é", k=3)) for _ in range(4))
        spans = vocabulary.spans(text)
        assert len(spans) == len(pieces := vocabulary.split(text)) and "<unk>" not in pieces
        covered = {place for start, end in spans for place in range(start, end)}
        assert (
            {n for n, letter in enumerate(text) if letter != " "} <= covered <= {*range(len(text))}
        )


def test_each_line_of_a_list_is_translated(t5, tmp_path):
    path = save(
        tmp_path / "a.xlsx", [["doc_en"], ["Things to do:\n- Close the port\n- Call the mayor"]]
    )
    cli("summarize", t5, path, "--output", tmp_path / "b.xlsx").ok()
    heading, first, second = load(tmp_path / "b.xlsx")[1][1].split(" - ")
    assert "faire" in heading and "port" in first and "maire" in second


def test_a_name_after_a_title_is_not_translated(t5):
    assert (
        "White"
        in Summarizer.load(t5).summarize(["Capt. Green told Sgt. White to close the port."])[0]
    )


def test_a_summary_begins_with_a_capital_where_its_model_writes_none(t5, records):
    text = " ".join(row["doc_en"] for row in records[:3])
    (own,) = Summarizer.load(t5 / "summarizer").summarize([text])
    (summary,) = Summarizer.load(real(T5)).summarize([text], to="en")
    assert own[0].islower() and summary[0].isupper()


def assert_nothing_is_invented(model):
    late, *blank = Summarizer.load(model).summarize(["The ferry is late today.", "-", "n/a", "…"])
    assert blank == ["", "", ""]
    assert "aujourd'hui" in late and len(late.split()) < 9


def test_a_short_document_is_only_translated_and_one_with_no_words_is_blank(t5):
    assert_nothing_is_invented(t5)


@pytest.mark.downloads
def test_nor_does_bart_invent_anything(tmp_path_factory):
    assert_nothing_is_invented(pipeline(tmp_path_factory, "facebook/bart-large-cnn"))


def test_a_minimum_never_exceeds_its_document(monkeypatch):
    asked, search = {}, FairseqDecoder.search

    def noted(decoder, documents, decoding, *more):
        asked.update({len(ids) - 1: decoding.min_length for ids in documents})
        return search(decoder, documents, decoding, *more)

    monkeypatch.setattr(FairseqDecoder, "search", noted)
    Summarizer.load(STORED / "model", engine="fairseq").summarize(
        ["北京", "北京" * 20], min_length=9
    )
    (short, its_minimum), (_, other) = sorted(asked.items())
    assert its_minimum == short < other == 9


def test_a_models_own_minimum_gives_way_to_a_lower_maximum(t5, records):
    text = " ".join(row["doc_en"] for row in records[:3])
    (summary,) = Summarizer.load(t5 / "summarizer").summarize([text], max_length=20)
    assert 4 < len(summary.split()) <= 20


def test_only_a_model_that_was_trained_on_the_separator_writes_it(data, tmp_path):
    """Its embedding is made the longest, so that the model would write nothing else."""
    train(data, tmp_path, *TASK, *CROSS_ENTROPY, *shape(16), "--decoder-normalize-before").ok()
    state, path = torch.load(tmp_path / "checkpoint_last.pt"), tmp_path / "eager.pt"
    reserved = [0, read_model(tmp_path / "checkpoint_last.pt").codecs[1].separator]
    state["model"]["decoder.layer_norm.bias"][:] = 9
    for name in ("decoder.output_projection", "decoder.embed_tokens", "encoder.embed_tokens"):
        state["model"][f"{name}.weight"][reserved] = 9
    torch.save(state, path)
    flags = ("--path", path, "--min-len", 30, "--max-len-b", 30, "--gen-subset", "valid")
    for pieces in map(
        str.split, hypotheses(fairseq("generate", data, *PLUGIN, *flags).ok()).values()
    ):
        assert len(pieces) == 30 and "<sep>" not in pieces
    cli("export", path, "--out", tmp_path / "model").ok()
    for engine in ("fairseq", "ctranslate2"):
        assert all(
            Summarizer.load(tmp_path / "model", engine=engine).summarize(
                ["北京新大桥开放" * 9], min_length=30
            )
        )


def test_a_tokenizer_that_cannot_spell_a_column_is_refused(tmp_path, records):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(row["doc_en"] for row in records),
        model_prefix=tmp_path / "english",
        vocab_size=100,
        minloglevel=2,
    )
    rows = [
        {"doc_ar": f"افتتح الجسر الجديد اليوم {n}", "summary_en": "The bridge opens"}
        for n in range(9)
    ]
    flags = ("--train", write_jsonl(tmp_path / "a.jsonl", rows), "--source-lang", "ar", *LANGS[2:])
    flags += ("--sentencepiece-model", tmp_path / "english.model", "--out", tmp_path / "data")
    cli("prepare", *flags).refused("cannot spell doc_ar", "100% of the letters")
    assert not (tmp_path / "data").exists()
