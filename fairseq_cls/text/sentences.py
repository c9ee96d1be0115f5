"""Cutting text into sentences, pairing those of a translation, and joining them again."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise

import regex

from fairseq_cls.text.spans import Span

_SENTENCE_END = regex.compile(
    r"""
      [。！？]+ [”’」』）]*
    | \. (?<=\s\.) (?=\s)                              # tokenised text: "shut . storm"
    | [.!?؟।] (?<! \b(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|Gen|Gov|Sen|Rep|vs) \. )
      ['"’”)]* (?= \s+ ['"‘“(«¿¡]* [\p{Lu}\p{Lo}] )    # raw text: "shut. Storm"
    """,
    regex.VERBOSE,
)


def split_sentences(text: str) -> list[str]:
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    return [text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]


def sentence_spans(text: str) -> list[Span]:
    """Of normalised text, without the spaces between sentences."""
    return spans_between(text, [0, *(match.end() for match in _SENTENCE_END.finditer(text))])


def spans_between(text: str, starts: Iterable[int]) -> list[Span]:
    """`text` cut at `starts`, with no space at a cut and no empty part."""
    spans = [
        (start + text.startswith(" ", start), end - text.endswith(" ", start, end))
        for start, end in pairwise([*starts, len(text)])
    ]
    return [(start, end) for start, end in spans if start < end]


def pair_sentences(text: str, translation: str) -> list[tuple[Span, Span]]:
    """One to one if they are as many. Otherwise the side with more is grouped by length."""
    ours, theirs = sentence_spans(text), sentence_spans(translation)
    if not ours or not theirs:
        return []
    if len(ours) > len(theirs):
        return list(zip(_grouped(ours, theirs), theirs, strict=True))
    return list(zip(ours, _grouped(theirs, ours), strict=True))


def _grouped(many: Sequence[Span], few: Sequence[Span]) -> list[Span]:
    """Runs of `many`, each ending as near as it can to where its match in `few` ends."""
    groups, first = [], 0
    for index, (_, end) in enumerate(few):
        goal = end / few[-1][1] * many[-1][1]
        choices = range(first, len(many) - len(few) + index + 1)
        _, last = min((abs(many[choice][1] - goal), choice) for choice in choices)
        groups.append((many[first][0], many[last][1]))
        first = last + 1
    return groups


def join_sentences(sentences: Iterable[str]) -> tuple[str, list[Span]]:
    """The text, and each sentence's place in it. Chinese and Japanese ones need no space."""
    text, spans = "", []
    for sentence in sentences:
        if text and sentence and not (_is_wide(text[-1]) and _is_wide(sentence[0])):
            text += " "
        spans.append((len(text), len(text) + len(sentence)))
        text += sentence
    return text, spans


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in ("W", "F")
