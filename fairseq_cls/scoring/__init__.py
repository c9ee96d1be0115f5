"""ROUGE, BLEU and chrF, and comparisons of systems, with neither torch nor fairseq."""

from fairseq_cls.scoring.corpus import CorpusScore, score
from fairseq_cls.scoring.rouge import Score

__all__ = ["CorpusScore", "Score", "score"]
