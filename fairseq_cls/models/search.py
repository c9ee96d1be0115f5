"""fairseq's beam search, from a batch of documents to text."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from fairseq.sequence_generator import SequenceGenerator
from torch import Tensor

from fairseq_cls.compat import mend_repeat_blocking
from fairseq_cls.data.side import Side
from fairseq_cls.errors import check_range
from fairseq_cls.models.teacher_student import TeacherStudentModel


@dataclass(frozen=True)
class Decoding:
    """Lengths count pieces."""

    beam: int = 5
    min_length: int = 1
    max_length: int | None = None
    """None for the longest summary that the model was trained on."""
    length_penalty: float = 1.0
    no_repeat_ngram: int = 3


class BeamSearch:
    def __init__(self, network: TeacherStudentModel, target: Side, decoding: Decoding) -> None:
        most = network.max_decoder_positions() - 1
        longest = decoding.max_length
        if longest is None:
            longest = min(max(target.max_length - 1, decoding.min_length), most)
        check_range("The beam", decoding.beam, 1)
        check_range("The maximum length", longest, 1, most)
        check_range("The minimum length", decoding.min_length, 0, longest)
        self._target = target
        self._generator = SequenceGenerator(
            [network],
            target.dictionary,
            beam_size=decoding.beam,
            min_len=decoding.min_length,
            max_len_b=longest,
            len_penalty=decoding.length_penalty,
            no_repeat_ngram_size=decoding.no_repeat_ngram,
            unk_penalty=math.inf,  # "<unk>" is never a word of a summary
        )
        mend_repeat_blocking(self._generator)

    def __call__(self, net_input: Mapping[str, Tensor]) -> list[str]:
        return list(map(self._target.text, self.best(net_input)))

    def best(self, net_input: Mapping[str, Tensor]) -> list[Tensor]:
        """Each row's best hypothesis as ids, with its end mark."""
        beams = self._generator.generate(None, {"net_input": net_input})
        return [hypotheses[0]["tokens"] for hypotheses in beams]
