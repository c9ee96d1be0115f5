"""The scores of many summaries."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fairseq_cls.errors import UserError
from fairseq_cls.scoring import perl
from fairseq_cls.scoring.scorer import Scorer, Scores, as_json, base_language, mean_scores

References = Sequence[Sequence[str]]


@dataclass(frozen=True)
class CorpusScore:
    mean: Scores
    """By metric: "rouge1", "rouge2", "rouge3" and "rougeL"."""
    per_line: Sequence[Scores]
    signature: str
    empty: int
    """How many summaries were blank. Each scores 0."""
    translation_metrics: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """If asked for, "bleu" and "chrf": each a "score" from 0 to 1, and sacrebleu's "signature"."""

    def as_dict(self) -> dict[str, Any]:
        """What `fairseq-cls score --json` prints."""
        return {**as_json(self.mean), **self.translation_metrics, "signature": self.signature}


def score(
    summaries: Iterable[str],
    references: Iterable[str | Sequence[str]],
    *,
    lang: str,
    protocol: str | None = None,
    tokenizer: str | None = None,
    vocabulary: str | None = None,
    stem: bool = True,
    split: bool = True,
    best_reference: bool = False,
    bleu: bool = False,
    chrf: bool = False,
) -> CorpusScore:
    """Score summaries in the language `lang`. The options are those of `fairseq-cls score`.

    `references` holds, for each summary, one reference or a list of them.
    """
    if isinstance(summaries, str) or isinstance(references, str):
        raise TypeError("summaries and references must be lists; for one example, pass [text]")
    summaries = list(summaries)
    wanted = [[each] if isinstance(each, str) else each for each in references]
    wanted = [[text for text in each if text.strip()] for each in wanted]
    if len(summaries) != len(wanted) or not wanted:
        raise UserError(
            f"There are {len(summaries)} summaries and references for {len(wanted)}. "
            "Give one reference, or one list of references, for each summary."
        )
    if [] in wanted:
        raise UserError(f"references[{wanted.index([])}] is empty. Give every summary one.")
    scorer = Scorer.configure(
        lang, protocol, tokenizer, vocabulary, stem=stem, split=split, best_reference=best_reference
    )
    warn_if_perl(scorer, {"summaries": summaries, "references": list(map(" ".join, wanted))})
    return score_corpus(scorer, summaries, wanted, bleu=bleu, chrf=chrf)


def score_corpus(
    scorer: Scorer,
    summaries: Sequence[str],
    references: References,
    *,
    bleu: bool = False,
    chrf: bool = False,
) -> CorpusScore:
    rows = list(map(scorer.score, summaries, references))
    empty = sum(not summary.strip() for summary in summaries)
    names = [name for name, asked in (("bleu", bleu), ("chrf", chrf)) if asked]
    others = {name: sacrebleu_score(name, scorer.lang, summaries, references) for name in names}
    return CorpusScore(mean_scores(rows), rows, scorer.signature, empty, others)


def warn_if_perl(scorer: Scorer, files: Mapping[Any, Sequence[str]]) -> None:
    if scorer.tokenizer == "perl":
        for origin, texts in files.items():
            perl.warn_of_discarded_text(texts, range(1, len(texts) + 1), origin)


def sacrebleu_score(
    name: str, lang: str, summaries: Sequence[str], references: References
) -> dict[str, Any]:
    from sacrebleu import BLEU, CHRF  # an import that plain ROUGE need not wait for

    tokenize = {"zh": "zh", "ja": "char"}.get(base_language(lang), "13a")
    metric = BLEU(tokenize=tokenize) if name == "bleu" else CHRF()
    most = max(map(len, references))
    streams: Any = list(
        zip(*([*each, *[None] * (most - len(each))] for each in references), strict=True)
    )
    value = metric.corpus_score(summaries, streams).score / 100
    return {"score": value, "signature": str(metric.get_signature())}
