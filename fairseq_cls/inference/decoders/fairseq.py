"""fairseq's beam search, from a batch of documents to text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from torch import Tensor

from fairseq_cls.compat import forbid_pieces, mend_repeat_blocking
from fairseq_cls.data.codec import Codec
from fairseq_cls.data.dataset import network_input
from fairseq_cls.errors import UserError, check_range
from fairseq_cls.files.storage import check_kinds
from fairseq_cls.inference.device import in_batches
from fairseq_cls.models.teacher_student import TeacherStudentModel
from fairseq_cls.patches.search import Generator


@dataclass(frozen=True)
class Decoding:
    """Lengths count pieces."""

    beam: int = 5
    min_length: int = 1
    max_length: int | None = None
    """None for the longest summary that the model was trained on."""
    length_penalty: float = 1.0
    no_repeat_ngram: int = 3
    gnmt_penalty: bool = False
    """Divide by ((5 + length) / 6) ** length_penalty, and not by length ** length_penalty."""

    @classmethod
    def stored(cls, settings: Mapping[str, Any]) -> "Decoding":
        """Raises a TypeError for one that a model folder cannot have."""
        decoding = cls(**settings)
        check_kinds(vars(decoding), **{field.name: field.type for field in fields(cls)})
        if decoding.beam < 1 or min(decoding.min_length, decoding.no_repeat_ngram) < 0:
            raise TypeError("a number of its search is too low")
        return decoding

    def changed(self, **changes: Any) -> "Decoding":
        """A bound on length that is not among `changes` gives way to one that is."""
        new = replace(self, **changes)
        if "min_length" not in changes:
            return new.within(new.max_length or math.inf)
        is_in_the_way = "max_length" not in changes and new.min_length > (
            new.max_length or math.inf
        )
        return replace(new, max_length=None) if is_in_the_way else new

    def within(self, longest: float) -> "Decoding":
        """A minimum of half the maximum leaves room to end a sentence."""
        return self if self.min_length < longest else replace(self, min_length=int(longest) // 2)


def parse_decoding(texts: Mapping[str, str]) -> dict[str, Any]:
    """Fields of `Decoding`, from their names and values as a command line has them."""
    kinds = {field.name.replace("_", "-"): field.type for field in fields(Decoding)}
    changes: dict[str, Any] = {}
    for name, text in texts.items():
        if name not in kinds:
            raise UserError(f"There is no decoding.{name}. Choose from {', '.join(kinds)}.")
        try:
            if kinds[name] is bool:
                value: float = {"true": True, "false": False}[text.lower()]
            else:
                value = float(text) if kinds[name] is float else int(text)
        except (KeyError, ValueError):
            wanted = "true or false" if kinds[name] is bool else "a number"
            raise UserError(f"decoding.{name} is {text!r}. Give {wanted}.") from None
        if kinds[name] is not float:
            check_range(f"decoding.{name}", value, int(name in ("beam", "max-length")))
        changes[name.replace("-", "_")] = value
    check_range("decoding.min-length", changes.get("min_length", 0), 0, changes.get("max_length"))
    return changes


class BeamSearch:
    def __init__(self, network: TeacherStudentModel, target: Codec, decoding: Decoding) -> None:
        most = network.max_decoder_positions() - 1
        longest = decoding.max_length
        if longest is None:
            longest = min(max(target.max_length - 1, decoding.min_length), most)
        check_range("The beam", decoding.beam, 1)
        check_range("The maximum length", longest, 1, most)
        check_range("The minimum length", decoding.min_length, 0, longest)
        self._network, self._target, self._longest = network, target, longest
        self._gnmt_power = decoding.length_penalty if decoding.gnmt_penalty else 0
        self._plain_power = decoding.length_penalty - self._gnmt_power
        self._decoding = decoding

    @cached_property
    def _generator(self) -> Generator:
        generator = Generator(
            self._network,
            self._target.dictionary,
            beam_size=self._decoding.beam,
            min_len=self._decoding.min_length,
            max_len_b=self._longest,
            len_penalty=self._plain_power,
            no_repeat_ngram_size=self._decoding.no_repeat_ngram,
            unk_penalty=math.inf,  # "<unk>" is never a word of a summary
        )
        mend_repeat_blocking(generator, self._target.separator)
        forbid_pieces(generator, self._target.forbidden)
        return generator

    def __call__(self, net_input: Mapping[str, Tensor]) -> list[str]:
        return list(map(self._target.text, self.best(net_input)))

    def best_of(self, documents: Sequence[Tensor], batch_size: int) -> list[Tensor]:
        """`best`, for any number of documents."""
        return in_batches(
            lambda batch: self.best(network_input(batch)),
            documents,
            list(map(len, documents)),
            most_items=batch_size,
        )

    def best(self, net_input: Mapping[str, Tensor]) -> list[Tensor]:
        """Each row's best hypothesis as ids, with its end mark."""
        beams = self._generator.hypotheses(self._network.on_its_device(net_input))
        return [max(hypotheses, key=self._score)["tokens"].cpu() for hypotheses in beams]

    def _score(self, hypothesis: Mapping[str, Tensor]) -> float:
        return self._penalized(float(hypothesis["score"]), len(hypothesis["tokens"]))

    def _penalized(self, score: float, length: int) -> float:
        """A length penalty only ranks finished hypotheses, so another can be applied after."""
        return float(score / ((5 + length) / 6) ** self._gnmt_power)
