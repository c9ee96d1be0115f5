import random

import pytest

from fairseq_cls.scoring.consensus import agreement, count_echoes, expected_overlap, rank
from fairseq_cls.scoring.scorer import Scorer
from fairseq_cls.text.identification import is_untranslated


def test_it_is_the_mean_rouge_against_the_other_references():
    generator, scorer = random.Random(0), Scorer("fr")
    texts = [generator.choices("abcdef", k=generator.randrange(1, 7)) for _ in range(9)]
    for row, found in enumerate(expected_overlap(texts, 3)):
        others = [" ".join(text) for n, text in enumerate(texts) if n >= 3 and n != row]
        scores = [scorer.score(" ".join(texts[row]), [other])["rouge1"].f for other in others]
        assert found == pytest.approx(sum(scores) / len(scores), abs=1e-4)


def test_the_weight_of_recall_chooses_the_length():
    texts = [["a"], list("abcdefgh"), list("abc"), list("ade")]
    assert expected_overlap(texts, 2, 0.1)[:2].argmax() == 0
    assert expected_overlap(texts, 2, 4)[:2].argmax() == 1


def test_texts_with_no_words_agree_with_none():
    assert expected_overlap([[], [], ["a"]], 0).tolist() == [0, 0, 0]


def test_an_echo_rules_out_a_heading_but_no_paragraph():
    def chosen(rest):
        texts = [["kyoto", second, *rest] for second in ("city", "kyoto", "kyoto", "kyoto", "city")]
        return texts[rank(texts, 0, [-1] * 5, set())[0]][1]

    assert chosen([]) == "city"
    assert chosen([f"w{n}" for n in range(60)]) == "kyoto"


def test_an_invented_or_an_unlikely_text_loses_a_tie():
    assert rank([["a", "x"], ["a", "y"]], 0, [-1, -1], {"x"}) == [1, 0]
    assert rank([["a", "x"], ["a", "y"]], 0, [-2, -1], set()) == [1, 0]


def test_a_heading_with_an_untranslated_word_loses_though_most_samples_have_it():
    texts = [["create", "a", "技", "能"]] * 3 + [["create", "a", "skill"]] * 2
    assert rank(texts, 0, [-1] * 5, set())[0] == 0
    assert rank(texts, 0, [-1] * 5, set(), untranslated={"技", "能"})[0] == 3


@pytest.mark.parametrize(
    ("lang", "untranslated"),
    [("en", "技 ト мир"), ("zh", "ト мир"), ("ja", "мир"), ("ru", "技 ト"), ("src", "")],
)
def test_a_word_in_another_script_is_untranslated_unless_it_is_latin(lang, untranslated):
    words = ["技", "ト", "мир", "ー", "excel", "μs", "15"]
    assert [word for word in words if is_untranslated(word, lang)] == untranslated.split()


def test_word_order_counts():
    texts = [each.split() for each in ("server a up set", "set up a server", "set up the server")]
    assert agreement(texts, 2)[:2] == pytest.approx([2 / 3 * 3 / 4, 2 / 3 * 3 / 4 + 3 / 5 / 3])


@pytest.mark.parametrize(
    ("text", "echoes"),
    [
        ("task tasks", 1),
        ("migrate the migration", 1),
        ("type member type types", 2),
        ("the end of the day", 0),
        ("temple that was founded by a monk as a temple", 0),
    ],
)
def test_a_word_echoes_one_just_before_it(text, echoes):
    assert count_echoes(text.split()) == echoes
