import pytest

from fairseq_cls.scoring.baselines import constant, lookup, opening
from fairseq_cls.text.words import first_tokens


def test_the_lookup_goes_by_rare_words_and_by_their_order():
    known = ["the the the cat", "the ferry", "man bites dog", "dog bites man", "the end"]
    documents = ["The the the FERRY", "A dog bites man.", "A man bites dog."] * 100
    assert lookup(documents, known, "abcde", "en") == list("bdc") * 100


def test_the_lookup_reads_text_with_no_spaces():
    assert lookup(["上海的大桥"], ["北京下雨", "南京大桥开放"], ["rain", "bridge"], "zh") == [
        "bridge"
    ]


def test_the_constant_is_the_most_typical_and_not_the_longest():
    summaries = [
        "rain",
        "new bridge",
        "new port",
        "old bridge",
        "a new bridge to a port in the rain",
    ]
    assert constant([*summaries, "..."], "en") == "new bridge"


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [(0, "It rained."), (1, "It rained."), (3, "It rained. We left early."), (99, None)],
)
def test_an_opening_is_whole_sentences(tokens, expected):
    document = "It rained. We left early. So did they."
    assert opening(document, "en", tokens) == (expected or document)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Ça va, très bien.", "Ça va, très"), ("用C#写代码", "用C#写"), ("Two words.", "Two words.")],
)
def test_first_tokens_keep_their_spelling(text, expected):
    assert first_tokens(text, 3) == expected
