import pytest

from fairseq_cls.text.sentences import with_capital

DOCUMENT = "We tried gradient descent. npm is slow.\npip works on the iPhone."


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        ("gradient descent was tried.", "Gradient descent was tried."),
        ("feed-forward networks learn.", "Feed-forward networks learn."),
        ("l'été est là.", "L'été est là."),
        *((each, each) for each in ("npm is slow.", "pip works.", "iPhone works.", "北京", "")),
        *((each, each) for each in ("example.org is up.", "t-SNE is slow.")),
    ],
)
def test_a_summary_gets_a_capital_unless_it_begins_with_a_name_that_has_none(summary, expected):
    assert with_capital(summary, DOCUMENT) == expected


def test_a_document_in_lower_case_has_such_a_summary():
    assert with_capital("tolls pay.", DOCUMENT.lower()) == "tolls pay."
