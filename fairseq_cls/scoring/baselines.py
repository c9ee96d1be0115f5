"""Summaries that take no model. One that does not beat them is not worth using."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fairseq_cls.text.sentences import sentence_spans
from fairseq_cls.text.words import first_tokens, unicode_tokens

_COMPARED_CHARACTERS = 5000
_CANDIDATES = 2000
_AT_ONCE = 200


def lookup(
    documents: Sequence[str], known: Sequence[str], summaries: Sequence[str], lang: str
) -> list[str]:
    """The summary of the nearest `known` document, by TF-IDF of tokens and their pairs."""
    from sklearn.feature_extraction.text import TfidfTransformer

    counter, weights = _counter(lang, ngram_range=(1, 2)), TfidfTransformer(sublinear_tf=True)
    theirs, nearest = weights.fit_transform(counter.transform(known)).T.tocsr(), list[int]()
    for start in range(0, len(documents), _AT_ONCE):
        ours = weights.transform(counter.transform(documents[start : start + _AT_ONCE]))
        nearest += (ours @ theirs).toarray().argmax(axis=1).tolist()
    return [summaries[row] for row in nearest]


def constant(summaries: Sequence[str], lang: str) -> str:
    """The one that has the most words in common with the others, by their F1."""
    sample = list(summaries[:: len(summaries) // _CANDIDATES + 1])
    words = _counter(lang, binary=True).transform(sample)
    shared = (words @ words.T).toarray()
    sizes = shared.diagonal()
    return sample[int((shared / np.maximum(sizes + sizes[:, None], 1)).sum(axis=1).argmax())]


def opening(document: str, lang: str, tokens: int) -> str:
    """The fewest whole sentences that have more than `tokens`, and at least one."""
    for _, end in sentence_spans(document, lang):
        if first_tokens(document[:end], tokens) != document[:end] or not tokens:
            return document[:end]
    return document


def _counter(lang: str, **options: Any) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    return HashingVectorizer(
        preprocessor=lambda text: text[:_COMPARED_CHARACTERS],
        tokenizer=partial(unicode_tokens, lang=lang),
        token_pattern=None,
        alternate_sign=False,
        norm=None,
        **options,
    )
