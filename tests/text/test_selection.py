"""A document that is longer than a model can read."""

import random

import pytest

from fairseq_cls.data.codec import Codec
from fairseq_cls.text.selection import select
from fairseq_cls.text.vocabulary import SPECIALS, Vocabulary

OPENING, FILLER = "The bridge opened on Monday .", "It was so ."
END = "Tolls pay for the bridge and tolls rose ."
DOCUMENT = " ".join([OPENING, *[FILLER] * 40, END, *[FILLER] * 5])
WORDS = Vocabulary((*SPECIALS, *dict.fromkeys(DOCUMENT.split())))


def read(codec, text):
    return codec.decode(codec.ids(text))


def test_a_sentence_near_the_end_is_read_and_a_repeated_one_is_not_read_instead():
    assert END not in read(Codec("en", WORDS, 28), DOCUMENT)
    selected = read(Codec("en", WORDS, 28, selects=True), DOCUMENT)
    assert selected.startswith(f"{OPENING} {FILLER}")
    assert selected.endswith(END)


def test_a_document_that_fits_is_read_whole():
    assert read(Codec("en", WORDS, len(DOCUMENT.split()) + 1, selects=True), DOCUMENT) == DOCUMENT


def test_text_with_no_punctuation_is_not_just_cut():
    text = " ".join(["so"] * 200 + ["Tolls pay for the bridge"] + ["so"] * 20)
    assert "bridge" in read(Codec("en", WORDS, 32, selects=True), text)


@pytest.mark.parametrize("limit", [2, 9, 28, 100])
def test_alignments_get_the_places_of_the_pieces_that_are_read(limit):
    codec = Codec("en", WORDS, limit, selects=True)
    pieces = [DOCUMENT[start:end] for start, end in codec.spans(DOCUMENT)]
    assert pieces == read(codec, DOCUMENT).split()


def test_it_is_stored_with_the_codec(tmp_path):
    codec = Codec("en", WORDS, 28, selects=True)
    assert Codec.load(tmp_path, "a", codec.save(tmp_path, "a")) == codec
    assert Codec.from_state(codec.to_state()) == codec


def test_any_selection_fits_keeps_the_order_and_uses_most_of_the_room():
    generator = random.Random(0)
    for _ in range(200):
        lengths = [generator.randrange(60) for _ in range(generator.randrange(1, 30))]
        sentences = [generator.choices("abcdefghijklmnop", k=length) for length in lengths]
        chosen = select(sentences, room := generator.randrange(1, 200))
        places = [(number, part.start) for number, part in chosen]
        assert places == sorted(set(places))
        taken = sum(len(sentences[number][part]) for number, part in chosen)
        assert min(sum(lengths), room * 2 // 3) <= taken <= room
