"""Where pieces lie in their text, which lets positions pass from one vocabulary to another."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

import numpy as np

Span = tuple[int, int]
"""A piece's first character, and the one after its last."""


def trimmed(text: str, spans: Sequence[Span]) -> list[Span]:
    """The spans without spaces. A piece with no character, such as a byte, takes the next one."""
    result = []
    for start, end in spans:
        start += text[start : start + 1] == " "
        result.append((start, max(end, start + 1)))
    return result


def locate_pieces(text: str, pieces: Sequence[str]) -> list[Span]:
    """The pieces' spans, for a tokenizer that gives none, and may have normalised the text."""
    spelled = "".join(pieces).replace("▁", " ")
    positions: list[int] = []
    for _, first, last, start, end in SequenceMatcher(None, spelled, text, False).get_opcodes():
        positions += (start + i * (end - start) // (last - first) for i in range(last - first))
    positions.append(len(text))
    bounds = accumulate(map(len, pieces), initial=0)
    return [(positions[start], positions[end]) for start, end in pairwise(bounds)]


def match_spans(spans: Sequence[Span], others: Sequence[Span], shift: int = 0) -> np.ndarray:
    """For each span, the index of the one of `others` that overlaps it most, or -1.

    `shift` is added to `spans`. Of equals the last wins: a word, not the mark or bytes before it.
    """
    if not spans or not others:
        return np.full(len(spans), -1)
    ours, theirs = np.array(spans)[:, None] + shift, np.array(others)[::-1]
    overlap = np.minimum(ours[..., 1], theirs[:, 1]) - np.maximum(ours[..., 0], theirs[:, 0])
    return np.where(overlap.max(axis=1) > 0, len(others) - 1 - overlap.argmax(axis=1), -1)
