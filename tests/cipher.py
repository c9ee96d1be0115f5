"""A toy language pair whose true alignment is known, and a translator that knows it too.

A word is one letter, repeated. Its translation is that letter's character, repeated. So any piece
of any vocabulary shows which word it belongs to.
"""

import random
import re

import numpy as np

from fairseq_cls.inference.translation.translator import Attention
from fairseq_cls.text.spelling import Speller

LETTERS, CHARACTERS = "abcdefghijkl", "天地人山水火木金土日月风"
_TO_CHINESE = str.maketrans(LETTERS + ".", CHARACTERS + "。", " ")


def translate(sentence):
    """The first two words change places."""
    words = sentence.lower().removesuffix(".").split()
    return "".join([*words[1:2], *words[:1], *words[2:], "."]).translate(_TO_CHINESE)


def meaning(piece):
    """The character of the word that a piece belongs to, or "" for a bare word-start mark."""
    return piece.replace("▁", "").lower().translate(_TO_CHINESE)[:1]


def sentence(generator):
    letters = generator.sample(LETTERS, generator.randint(3, 5))
    return (
        " ".join(letter * (2 + LETTERS.index(letter) % 3) for letter in letters).capitalize() + "."
    )


def records(count, seed):
    """The summary is the document's first two words."""
    generator, rows = random.Random(seed), []
    for _ in range(count):
        sentences = [sentence(generator) for _ in range(generator.randint(1, 3))]
        rows.append(
            {
                "doc_en": " ".join(sentences),
                "summary_en": " ".join(sentences[0].lower().split()[:2]),
                "doc_zh": "".join(map(translate, sentences)),
            }
        )
    return rows


def pairs(count, seed):
    generator = random.Random(seed)
    sentences = [sentence(generator) for _ in range(count)]
    return [{"en": text, "zh": translate(text)} for text in sentences]


class Oracle:
    """Its pieces are single characters, unlike those of any teacher or student."""

    max_length, batch_pieces, workers = 100, 200, 1
    reads, speller = "en", Speller(lambda text: text)

    def __init__(self):
        self.asked = []

    def spans(self, text):
        return [match.span() for match in re.finditer(r"\S", text)]

    def generate(self, sentences, beam, longest):
        self.asked += sentences
        return [list(map(ord, self.write(text)))[:longest] for text in sentences]

    def write(self, text):
        return {"Silence.": "", "Forever.": "天" * 999}.get(text, translate(text))

    def decode(self, ids):
        return "".join(map(chr, ids))

    def attend(self, pairs):
        return [self._attend(*pair) for pair in pairs]

    def _attend(self, original, translation):
        read, written = self.spans(original), self.spans(translation)
        meanings = [meaning(original[start]) for start, _ in read]
        same = np.array([[translation[start] == m for m in meanings] for start, _ in written])
        return Attention(same / np.maximum(same.sum(axis=1, keepdims=True), 1), read, written)
