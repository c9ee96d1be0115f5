import pytest

from fairseq_cls.text.columns import Column, doc_in, summary_in


@pytest.mark.parametrize(
    ("column", "kind", "lang"),
    [
        (doc_in("zho_Hans"), "doc", "zho_Hans"),
        (summary_in("en_XX"), "summary", "en_XX"),
        (Column("summary_en_2"), "summary", "en"),
        (Column("zh-TW"), "", "zh-TW"),
        (Column("document"), "", "document"),
    ],
)
def test_a_column_is_a_kind_and_a_language(column, kind, lang):
    assert (column.kind, column.lang) == (kind, lang)
    assert type(column.lang) is str  # a checkpoint can hold no other class
