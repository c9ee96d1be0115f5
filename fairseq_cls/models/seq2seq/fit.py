"""Whether a pretrained model suits a corpus and a precision, said before any training."""

import logging
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fairseq_cls.errors import UserError
from fairseq_cls.models.seq2seq.backbone import Seq2SeqBackbone
from fairseq_cls.models.seq2seq.blueprint import Blueprint
from fairseq_cls.models.trained import TrainedModel
from fairseq_cls.text.language_codes import own_name
from fairseq_cls.text.vocabulary import SPECIALS, Vocabulary

logger = logging.getLogger(__name__)

_SAMPLED_ROWS = 200
_MOST_UNKNOWN = 0.03  # of characters; a few quotations in another script stay well below it


@dataclass(frozen=True)
class Pretrained:
    name: object
    blueprint: Blueprint
    vocabulary: Vocabulary

    def check(self, columns: Mapping[str, Sequence[str]]) -> None:
        """By column, such as doc_zh. One with no text yet is judged by its language's script."""
        known = set(self.vocabulary.symbols) - set(SPECIALS)
        for column, given in columns.items():
            self.blueprint.between(self.name, lang := column.partition("_")[2])
            texts = given or [own_name(lang)]
            rows = random.Random(0).sample(range(len(texts)), min(len(texts), _SAMPLED_ROWS))
            unknown, total = Counter[str](), 0
            for text in map(texts.__getitem__, rows):
                pieces = zip(self.vocabulary.split(text), self.vocabulary.spans(text), strict=True)
                unknown.update(
                    "".join(text[slice(*at)] for each, at in pieces if each not in known)
                )
                total += len(text)
            if unknown.total() > _MOST_UNKNOWN * total:
                commonest = " ".join(letter for letter, _ in unknown.most_common(5))
                raise UserError(
                    f"{self.name} cannot spell {column}: {unknown.total() / total:.0%} of its "
                    f"characters are not in the vocabulary, such as {commonest}. Give a model "
                    "that knows the language, such as google/mt5-small."
                )


def pretrained_of(model: object) -> Pretrained | None:
    """None unless it is a whole pretrained model, as a backbone or after training."""
    if isinstance(model, Seq2SeqBackbone):
        return Pretrained(model.name, model.blueprint, model.vocabulary)
    if isinstance(model, TrainedModel) and model.blueprint:
        return Pretrained(model.path, model.blueprint, model.text_sides()[0].vocabulary)
    return None


def warn_of_overflow(blueprint: Blueprint) -> None:
    """For a training in fp16."""
    if blueprint.family.overflows_fp16:
        logger.warning(
            "T5 and mT5 often overflow under --fp16 and --amp. Use --bf16, or full precision."
        )
