"""ROUGE on the validation set, as sums that add up across batches and processes."""

from collections.abc import Mapping, Sequence
from typing import Any

from fairseq.logging import metrics
from fairseq.sequence_generator import SequenceGenerator
from torch import Tensor, nn

from fairseq_cls.data.side import Side
from fairseq_cls.scoring.scorer import Scorer

ROUGE_METRICS = ("rouge1", "rouge2", "rougeL")


class ValidationRouge:
    def __init__(self, model: nn.Module, side: Side, beam: int) -> None:
        self._side = side
        self._scorer = Scorer(side.lang)
        self._generator = SequenceGenerator(
            [model], side.dictionary, beam_size=beam, max_len_b=side.max_length - 1
        )

    def sums(self, sample: Mapping[str, Any]) -> dict[str, float]:
        beams = self._generator.generate(None, sample)
        rows = [
            # An unknown token is a word of the reference that no summary can match.
            self._scorer.score(self._text(beam[0]["tokens"], ""), [self._text(target, "unk0")])
            for beam, target in zip(beams, sample["target"], strict=True)
        ]
        sums = {name: sum(row[name].f for row in rows) for name in ROUGE_METRICS}
        return {**sums, "rouge_rows": len(rows)}

    def _text(self, ids: Tensor, unknown: str) -> str:
        dictionary = self._side.dictionary
        pieces = dictionary.string(
            ids.cpu(), unk_string=unknown, extra_symbols_to_ignore={dictionary.pad()}
        )
        return self._side.vocabulary.join(pieces.split())


def log_rouge(logging_outputs: Sequence[Mapping[str, Any]]) -> None:
    if rows := float(sum(log.get("rouge_rows", 0) for log in logging_outputs)):
        for name in ROUGE_METRICS:
            total = float(sum(log.get(name, 0) for log in logging_outputs))
            metrics.log_scalar(name, 100 * total / rows, rows, round=2)
