"""Training, summarizing, aligning and back-translating all get the same part of a text."""

import random

import pytest

from fairseq_cls.data.codec import Codec
from fairseq_cls.text.vocabulary import SEPARATOR, SPECIALS, Vocabulary

WORDS = ("One", "two.", "Three", "four.")
VOCABULARY = Vocabulary((*SPECIALS, SEPARATOR, *WORDS))
TEXT = " ".join(WORDS)


@pytest.mark.parametrize(
    ("limit", "kept", "sentences"),
    [
        (2, "One", "One two."),
        (3, "One two.", "One two."),
        (4, "One two. Three", TEXT),
        (99, TEXT, TEXT),
    ],
)
def test_a_limit_counts_the_end_mark(limit, kept, sentences):
    codec = Codec("en", VOCABULARY, limit)
    assert codec.decode(codec.ids(TEXT)) == kept
    assert codec.sentences_read(TEXT, "en") == sentences
    assert codec.encode(TEXT).length == 5


def test_stored_ids_and_spans_agree_with_text_that_is_read_afresh():
    generator, whole = random.Random(0), Codec("en", VOCABULARY, 99)
    for _ in range(50):
        text = " ".join(generator.choices(WORDS, k=generator.randint(1, 9)))
        codec = whole.with_limit(generator.randint(2, 12))
        assert codec.shorten(whole.ids(text)).tolist() == codec.encode(text).ids
        assert " ".join(text[a:b] for a, b in codec.spans(text)) == codec.decode(codec.ids(text))


def test_two_parts_share_the_limit_and_unknown_pieces_are_counted():
    ids, length, unknown = Codec("en", VOCABULARY, 6).encode("One two. Three", "five four. One")
    assert [VOCABULARY.symbols[n] for n in ids] == [
        "One",
        "two.",
        SEPARATOR,
        "<unk>",
        "four.",
        "</s>",
    ]
    assert (length, unknown) == (8, 1)
