"""A backbone's vocabulary, cut down to two languages."""

import numpy as np
import pytest
import tokenizers

from fairseq_cls.text.cutting import Tier, cut_vocabulary
from fairseq_cls.text.vocabulary import SPECIALS, Vocabulary

ENGLISH = ["bridge", "opens", "tolls", "rise", "ferry", "fares"]
RUSSIAN, CHINESE = ["мост", "открыт", "паром", "цены", "растут", "река"], ["大桥", "开放"]
WORDS = [word for pair in zip(RUSSIAN, ENGLISH, strict=True) for word in pair] + CHINESE
LETTERS = sorted(set("".join(WORDS)))


@pytest.fixture(params=["Unigram", "WordPiece"])
def whole(request):
    if request.param == "Unigram":
        pieces = [*SPECIALS, "▁", *LETTERS, *(f"▁{word}" for word in WORDS)]
        tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram([(p, -1.0) for p in pieces], 3))
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
        tokenizer.decoder = tokenizers.decoders.Metaspace()
    else:
        pieces = [*WORDS, *SPECIALS, *LETTERS, *(f"##{letter}" for letter in LETTERS)]
        ids = {piece: number for number, piece in enumerate(pieces)}
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(ids, unk_token="<unk>"))
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
        tokenizer.decoder = tokenizers.decoders.WordPiece()
    tokenizer.add_special_tokens(list(SPECIALS))
    return Vocabulary.from_pretrained(tokenizer.to_str(), SPECIALS)


def cut(whole, *tiers):
    """The embeddings tell English words from all else."""
    embeddings = np.array([[symbol.lstrip("▁") in ENGLISH] for symbol in whole.symbols], np.float32)
    vocabulary = cut_vocabulary(whole, embeddings, tiers)
    return vocabulary, [word for s in vocabulary.symbols if (word := s.lstrip("▁")) in WORDS]


def test_it_keeps_the_text_s_pieces_and_their_like_with_the_summaries_first(whole):
    english = Tier("en", ["bridge opens", "bridge fares"], 3)
    vocabulary, words = cut(whole, english, Tier("zh", ["大桥"], 0))
    assert sorted(words[:3]) == ["ferry", "rise", "tolls"]
    assert words[5:] == ["bridge", "大桥"]
    assert vocabulary.split("bridge tolls 大桥") == whole.split("bridge tolls 大桥")


def test_it_still_reads_and_writes_any_text(whole):
    vocabulary, _ = cut(whole, Tier("en", ["bridge"], 0), Tier("zh", ["大桥"], 0))
    pieces = vocabulary.split("паром ferry")
    assert len(pieces) >= 10
    assert set(pieces) <= set(vocabulary.symbols) - set(SPECIALS)
    assert vocabulary.join(pieces) == "паром ferry"


def test_a_language_with_no_text_keeps_all_of_its_script(whole):
    _, words = cut(whole, Tier("en", ["bridge"], 0), Tier("ru", [], 0))
    assert words == ["bridge", *RUSSIAN]
