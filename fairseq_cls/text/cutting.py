"""A pretrained vocabulary of many languages, cut down to two in a way that still reads any text."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import regex

from fairseq_cls.text.languages import Language
from fairseq_cls.text.vocabulary import SEPARATOR, SPECIALS, Vocabulary

_AT_ONCE = 20_000


class Tier(NamedTuple):
    """Text whose pieces lie together in the dictionary."""

    lang: str
    texts: Iterable[str]
    more: int
    """How many pieces it gets beyond those of its texts."""


def cut_vocabulary(whole: Vocabulary, embeddings: np.ndarray, tiers: Sequence[Tier]) -> Vocabulary:
    """`embeddings` has a row for each of its symbols. Single characters are all kept, and last.

    A tier ends with its commonest piece, so that a decoder that has met that one gets them all.
    """
    ids, likeness = {symbol: n for n, symbol in enumerate(whole.symbols)}, _Likeness(embeddings)
    kept, by_language = dict.fromkeys([*SPECIALS, SEPARATOR]), {t.lang: set[int]() for t in tiers}
    for lang, texts, more in tiers:
        counts = Counter(piece for text in texts for piece in whole.split(text) if piece in ids)
        by_language[lang].update(map(ids.__getitem__, counts))
        if counts:
            alike = (whole.symbols[n] for n in likeness.to([ids[piece] for piece in counts]))
            kept |= dict.fromkeys([p for p in alike if p not in counts and p not in kept][:more])
            kept |= dict.fromkeys(piece for piece, _ in reversed(counts.most_common()))
    for lang in (lang for lang, seen in by_language.items() if not seen):
        scripts = "".join(rf"\p{{Script={name}}}" for name in Language.of(lang).unicode_scripts)
        kept |= dict.fromkeys(filter(regex.compile(f"[{scripts}]" if scripts else ".").search, ids))
    kept |= dict.fromkeys(symbol for symbol in ids if len(symbol.removeprefix("##")) == 1)
    return _with_symbols(whole, tuple(kept))


class _Likeness:
    """Fisher's discriminant between some pieces and all, on their embeddings and their ranks.

    It finds the words of the same language and field: with 8,000 pieces it misses half as much of
    new text as the commonest 12,000 of the script do.
    """

    def __init__(self, embeddings: np.ndarray) -> None:
        ranks = np.log1p(np.arange(len(embeddings), dtype=np.float32))
        self._points = np.column_stack([embeddings, ranks])
        self._points -= self._points.mean(axis=0)
        sample = self._points[:: len(embeddings) // _AT_ONCE + 1]
        self._inverse = np.linalg.pinv(np.cov(sample.T), hermitian=True).astype(np.float32)

    def to(self, pieces: Sequence[int]) -> np.ndarray:
        """All ids, the most alike first."""
        direction = self._inverse @ self._points[pieces].mean(axis=0)
        return np.argsort(-(self._points @ direction), kind="stable")


def _with_symbols(whole: Vocabulary, symbols: tuple[str, ...]) -> Vocabulary:
    """Byte-pair merges depend on each other, so such a vocabulary is only put in that order."""
    described = json.loads(str(whole.pretrained_tokenizer))
    model, added = described["model"], described["added_tokens"]
    wanted = {*symbols, *(token["content"] for token in added)}
    if model["type"] == "Unigram":
        unknown = model["vocab"][model["unk_id"]]
        model["vocab"] = [entry for entry in model["vocab"] if entry[0] in wanted]
        model["unk_id"], pieces = model["vocab"].index(unknown), [p for p, _ in model["vocab"]]
    elif model["type"] == "WordPiece":
        pieces = [piece for piece in model["vocab"] if piece in wanted]
        model["vocab"] = {piece: n for n, piece in enumerate(pieces)}
    else:
        everything = tuple(dict.fromkeys([*symbols, *whole.symbols]))
        return Vocabulary(everything, None, whole.pretrained_tokenizer)
    ids = {piece: n for n, piece in enumerate(pieces)}
    for token in added:
        token["id"] = ids.setdefault(token["content"], len(ids))
    described["post_processor"] = None  # it names ids, and adds only what the encoder adds itself
    return Vocabulary(symbols, None, json.dumps(described, ensure_ascii=False))
