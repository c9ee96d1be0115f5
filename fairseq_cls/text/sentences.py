"""Cutting text into sentences, pairing those of a translation, and joining them again."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

import regex
import sentencex

from fairseq_cls.text.languages import Language
from fairseq_cls.text.normalization import end_of_bullet, space_between, unwrap
from fairseq_cls.text.spans import Span

# sentencex takes quadratic time over Chinese, so it reads a window at a time.
_WINDOW, _LOOK_AHEAD = 2000, 500
_WITHIN_A_NAME = regex.compile(r"(?<=[.!?])[!-~]")  # such as System.IO
_LONE_FULL_STOP = regex.compile(r"(?<= \.) ")  # of tokenised text, where it always ends one
_LOWER_CASE_WORD = regex.compile(r"\p{Ll}+(?=[ ,'’]|-\p{Ll})")  # not iPhone, or example.org


def split_sentences(text: str, lang: str) -> list[str]:
    text = unwrap(text)
    return [text[start:end] for start, end in sentence_spans(text, lang)]


def sentence_spans(text: str, lang: str) -> list[Span]:
    """Where the sentences of unwrapped text lie, without spaces. A line's end ends one too."""
    starts, offset = [], 0
    for line in text.split("\n"):
        cuts = {cut for cut in _cuts(line, lang) if not _WITHIN_A_NAME.match(line, cut)}
        cuts.update(stop.end() for stop in _LONE_FULL_STOP.finditer(line))
        bullet = end_of_bullet(line)  # "1." is no sentence
        starts += [offset, *(offset + cut for cut in sorted(cuts) if cut > bullet)]
        offset += len(line) + 1
    return spans_between(text.replace("\n", " "), starts)


def with_capital(summary: str, document: str) -> str:
    """Unless a sentence of the document has none for that word either, as for npm."""
    if not (word := _LOWER_CASE_WORD.match(summary)) or document.islower():
        return summary
    is_its_spelling = regex.search(rf"(?m)(?:^|[.!?] ){word[0]}\b", document)
    return summary if is_its_spelling else word[0].capitalize() + summary[word.end() :]


def _cuts(line: str, lang: str) -> Iterator[int]:
    base, start = Language.of(lang).base, 0
    while True:
        window = line[start : start + _WINDOW]
        cuts = list(accumulate(map(len, sentencex.segment(base, window))))[:-1]
        is_last = start + _WINDOW >= len(line)
        settled = [cut for cut in cuts if is_last or cut <= _WINDOW - _LOOK_AHEAD]
        yield from (start + cut for cut in settled)
        if is_last:
            return
        start += max(settled, default=0) or _WINDOW - _LOOK_AHEAD


def spans_between(text: str, starts: Iterable[int]) -> list[Span]:
    """`text` cut at `starts`, with no space at a cut and no empty part."""
    spans = [
        (start + text.startswith(" ", start), end - text.endswith(" ", start, end))
        for start, end in pairwise([*starts, len(text)])
    ]
    return [(start, end) for start, end in spans if start < end]


def pair_sentences(
    text: str, translation: str, languages: tuple[str, str]
) -> list[tuple[Span, Span]]:
    """One to one if they are as many. Otherwise the side with more is grouped by length."""
    ours, theirs = map(sentence_spans, (text, translation), languages)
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


def join_sentences(
    sentences: Iterable[str], new_lines: Container[int] = ()
) -> tuple[str, list[Span]]:
    """The text, and each sentence's place in it. Chinese and Japanese ones need no space.

    The sentences at the positions `new_lines` start a line.
    """
    text, spans = "", []
    for position, sentence in enumerate(sentences):
        if text and sentence and position in new_lines:
            text += "\n"
        elif text and sentence:
            text += space_between(text, sentence)
        spans.append((len(text), len(text) + len(sentence)))
        text += sentence
    return text, spans
