"""ROUGE of raw text, in any script."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import regex

from fairseq_cls.scoring.rouge import Score, lcs_overlap, ngram_overlap, pooled_score
from fairseq_cls.scoring.stemmer import stem

METRICS = ("rouge1", "rouge2", "rouge3", "rougeL")
Scores = Mapping[str, Score]

# Scripts that are written without spaces count by character, all others by word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_TOKEN = regex.compile(
    rf"[{_UNSPACED}&&[\p{{L}}\p{{N}}]]\p{{M}}*"
    rf"|(?:[[\p{{L}}\p{{N}}]--{_UNSPACED}]\p{{M}}*)+",
    regex.VERSION1,
)
_SENTENCE_END = regex.compile(r"[.!?؟।]['\"’”)]*\s+|[。！？]")


@dataclass(frozen=True)
class Scorer:
    """Scores summaries that are written in `lang`. English is stemmed."""

    lang: str

    @property
    def stems(self) -> bool:
        return regex.split("[-_]", self.lang.lower())[0] in ("en", "eng", "english")

    @property
    def signature(self) -> str:
        stemming = "porter" if self.stems else "no"
        return f"rouge|lang:{self.lang}|tok:unicode|stem:{stemming}|split:yes|refs:pooled"

    def score(self, summary: str, references: Sequence[str]) -> Scores:
        found = self._sentences(summary)
        wanted = [self._sentences(reference) for reference in references]
        scores = {
            f"rouge{n}": pooled_score(ngram_overlap(found, each, n) for each in wanted)
            for n in (1, 2, 3)
        }
        return {**scores, "rougeL": pooled_score(lcs_overlap(found, each) for each in wanted)}

    def _sentences(self, text: str) -> list[list[str]]:
        sentences = _SENTENCE_END.split(text)
        tokens = [_TOKEN.findall(unicodedata.normalize("NFKC", each).lower()) for each in sentences]
        return [list(map(stem, each)) for each in tokens] if self.stems else tokens


def mean_scores(rows: Sequence[Scores]) -> Scores:
    return {
        metric: Score(*map(fmean, zip(*(row[metric] for row in rows), strict=True)))
        for metric in METRICS
    }


def as_json(scores: Scores) -> dict[str, dict[str, float]]:
    return {metric: score._asdict() for metric, score in scores.items()}
