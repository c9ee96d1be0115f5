import io
import random

import pytest
from sentencepiece import SentencePieceTrainer

from fairseq_cls.data.codec import Codec
from fairseq_cls.text.normalization import normalize
from fairseq_cls.text.vocabulary import SEPARATOR, SPECIALS, Vocabulary, learn_vocabulary


@pytest.fixture(scope="module")
def vocabulary(records):
    columns = [[record[name] for record in records] for name in ("doc_zh", "summary_en")]
    return learn_vocabulary(columns, 4000)


def round_trip(vocabulary, text):
    dictionary = Codec("xx", vocabulary, 100).dictionary
    ids = dictionary.encode_line(" ".join(vocabulary.split(text)), add_if_not_exist=False)
    return vocabulary.join(dictionary.string(ids).split())


@pytest.mark.parametrize("text", ["桥通了，真的吗？", "the bridge is open", "a <unk> </s> <sep> Ω"])
def test_text_comes_back_as_written(vocabulary, text):
    assert round_trip(vocabulary, text) == text


def test_any_text_comes_back_but_for_its_white_space(vocabulary):
    generator = random.Random(0)
    alphabet = "ab Z<>#@，。桥北京عệの😀１\t\r\x85\u2028\u3000\u200b"
    for _ in range(200):
        text = "".join(generator.choices(alphabet, k=generator.randrange(20)))
        assert round_trip(vocabulary, text) == normalize(text)


def test_chinese_pieces_stay_within_words(vocabulary):
    pieces = vocabulary.split("发言人拒绝进一步置评")  # frequent enough to become one piece
    assert {"发言人", "拒绝", "进一步"} <= {piece.lstrip("▁") for piece in pieces}


def test_a_generated_line_feed_cannot_break_a_line(vocabulary):
    assert vocabulary.join(["a", "<0x0A>", "a", "<0x0D>"]) == "a a"


def test_each_special_has_one_id(vocabulary, tmp_path):
    foreign = io.BytesIO()  # sentencepiece's own order: <unk>, <s>, </s>
    SentencePieceTrainer.train(
        sentence_iterator=iter(["the bridge is open"]),
        model_writer=foreign,
        vocab_size=16,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    for each in (vocabulary, Vocabulary.from_sentencepiece(foreign.getvalue())):
        entry = Codec("en", each, 10).save(tmp_path, "x")
        symbols = Codec.load(tmp_path, "x", entry).dictionary.symbols
        assert tuple(symbols[:4]) == SPECIALS
        assert len(set(symbols)) == len(symbols)
    assert SEPARATOR in vocabulary.symbols


def test_a_dictionary_with_repeated_symbols_keeps_its_ids(tmp_path):
    side = Codec("en", Vocabulary((*SPECIALS, "a", "<unk>", "b")), 10)
    assert Codec.load(tmp_path, "x", side.save(tmp_path, "x")) == side


@pytest.mark.parametrize("pieces", [["the", "bri@@", "dge"], ["▁the", "▁bri", "dge"]])
def test_stock_pieces_are_joined(pieces):
    assert Vocabulary((*SPECIALS, *pieces)).join(pieces) == "the bridge"
