"""Sentences, spans and pseudo-sources."""

import random

import pytest

import cipher
from fairseq_cls.inference.translation.documents import adopt_translation, translate_documents
from fairseq_cls.runs import chunks
from fairseq_cls.text.normalization import normalize
from fairseq_cls.text.sentences import join_sentences, pair_sentences, sentence_spans
from fairseq_cls.text.spans import locate_pieces, match_spans, trimmed
from fairseq_cls.text.vocabulary import Vocabulary, learn_vocabulary

EN_ZH = "en", "zh"


def cut(text, spans):
    return [text[start:end] for start, end in spans]


def test_a_piece_lies_where_its_characters_do():
    vocabulary = learn_vocabulary([["the bridge"] * 9], 300)
    assert vocabulary.split("the é bridge") == ["▁the", "▁", "<0xC3>", "<0xA9>", "▁bridge"]
    assert cut("the é bridge", vocabulary.spans("the é bridge")) == ["the", *"ééé", "bridge"]
    assert Vocabulary(()).spans("cut al@@ ready") == [(0, 3), (4, 8), (9, 14)]


def test_pieces_are_found_in_text_that_their_tokenizer_normalised():
    text = "ﬁne，ＧＰＵ time"
    spans = trimmed(text, locate_pieces(text, ["▁fine", ",", "GPU", "▁time"]))
    assert cut(text, spans) == ["ﬁne", "，", "ＧＰＵ", "time"]


def test_spans_match_by_their_overlap():
    others = [(0, 1), (0, 1), (1, 3), (3, 9)]
    assert match_spans([(10, 11), (12, 16), (19, 20)], others, shift=-10).tolist() == [1, 3, -1]


@pytest.mark.parametrize("seed", range(20))
def test_cutting_and_pairing_lose_no_character(seed):
    generator = random.Random(seed)
    texts = [normalize("".join(generator.choices("Aa .!。”桥", k=40))) for _ in range(2)]
    bare = [text.replace(" ", "") for text in texts]
    assert "".join(cut(texts[0], sentence_spans(texts[0], "en"))).replace(" ", "") == bare[0]
    sides = zip(*pair_sentences(*texts, EN_ZH), strict=True)
    assert ["".join(cut(*each)).replace(" ", "") for each in zip(texts, sides, strict=True)] == bare


def test_a_translation_that_joins_two_sentences_is_paired_with_both():
    text, translation = (
        "It rained. We left. The port was closed all week.",
        "下雨，走了。港口整周都关闭。",
    )
    ours, theirs = zip(*pair_sentences(text, translation, EN_ZH), strict=True)
    assert cut(text, ours) == ["It rained. We left.", "The port was closed all week."]
    assert cut(translation, theirs) == ["下雨，走了。", "港口整周都关闭。"]


def test_sentences_are_joined_as_their_script_is_written():
    assert join_sentences(["Oui.", "", "Non."]) == ("Oui. Non.", [(0, 4), (4, 4), (5, 9)])
    assert join_sentences(["是。", "不。", "GPU 好。"])[0] == "是。不。 GPU 好。"


def test_empty_and_runaway_translations_are_counted_and_shift_nothing():
    documents = ["Aa bb. Silence. Cc dd.", "Silence.", "Forever. Aa bb.", "Ee ff."]
    results = translate_documents(cipher.Oracle(), documents, beam=1)
    assert [(each.text, each.empty, each.runaway) for each in results] == [
        ("地地天天。山山人人。", 1, 0),
        ("", 1, 0),
        ("天" * len("Forever.") + "地地天天。", 0, 1),
        ("火火水水。", 0, 0),
    ]
    assert results[0].sentences[2] == ((16, 22), (5, 10))
    assert adopt_translation("Hi. Go.", "", EN_ZH).empty == 2
    assert adopt_translation("Hi. Go.", "好。" + "走" * 99, EN_ZH).runaway == 1


def test_a_sentence_that_is_too_long_is_translated_in_parts():
    oracle, document = cipher.Oracle(), " ".join(["aaa bbbb"] * 40)
    (result,) = translate_documents(oracle, [document], beam=1)
    parts = cut(document, [ours for ours, _ in result.sentences])
    assert " ".join(parts) == document
    assert len(parts) == 3


def test_work_resumes_after_its_last_whole_chunk(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", 3)
    path, asked = tmp_path / "work.jsonl", []
    path.write_bytes('"0"\n"1"\n"2"\n"3"\n"桥'.encode()[:-1])

    def work(items):
        asked.append(list(items))
        return list(map(str, items))

    for _ in range(2):
        chunks.write_in_chunks(path, range(8), 8, work, "working")
    assert asked == [[3, 4, 5], [6, 7]]
    assert list(chunks.read_chunks(path)) == list("01234567")
