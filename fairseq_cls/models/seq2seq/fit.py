"""Whether a pretrained model suits a corpus and a precision, said before any training."""

import logging
import random
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from fairseq_cls.errors import UserError
from fairseq_cls.models.seq2seq.backbone import Seq2SeqBackbone
from fairseq_cls.models.seq2seq.blueprint import Blueprint
from fairseq_cls.models.trained import TrainedModel
from fairseq_cls.text.language_codes import own_name
from fairseq_cls.text.vocabulary import SPECIALS, Vocabulary

logger = logging.getLogger(__name__)

_SAMPLED_ROWS = 200
_MOST_UNKNOWN = 0.03  # of letters; a few quotations in another script stay well below it


@dataclass(frozen=True)
class Pretrained:
    name: object
    blueprint: Blueprint
    vocabulary: Vocabulary

    def check(self, columns: Mapping[str, Sequence[str]]) -> None:
        """By column, such as doc_zh. One with no text yet is judged by its language's script."""
        for column, texts in columns.items():
            self.blueprint.between(self.name, lang := column.partition("_")[2])
            if fault := self._lacking_letters(texts) if texts else self._lacking_script(lang):
                raise UserError(
                    f"{self.name} cannot spell {column}: its vocabulary lacks {fault}. "
                    "Give a model that knows the language, such as google/mt5-small."
                )

    def _lacking_letters(self, texts: Sequence[str]) -> str | None:
        rows = random.Random(0).sample(range(len(texts)), min(len(texts), _SAMPLED_ROWS))
        sample = [texts[row] for row in rows]
        unknown = Counter(letter for text in sample for letter in self._unknown_letters(text))
        share = unknown.total() / max(sum(map(str.isalpha, "".join(sample))), 1)
        commonest = " ".join(letter for letter, _ in unknown.most_common(5))
        return f"{share:.0%} of the letters, such as {commonest}" if share > _MOST_UNKNOWN else None

    def _lacking_script(self, lang: str) -> str | None:
        scripts = set(map(_script, self._unknown_letters(name := own_name(lang))))
        known = set(map(_script, set("".join(self.vocabulary.symbols))))
        return f"the script of {name}" if scripts and not scripts & known else None

    def _unknown_letters(self, text: str) -> Iterator[str]:
        """Punctuation is left out, since even models of 200 languages lack some."""
        pieces = zip(self.vocabulary.split(text), self.vocabulary.spans(text), strict=True)
        lost = (text[slice(*span)] for piece, span in pieces if piece not in self._known)
        return filter(str.isalpha, "".join(lost))

    @cached_property
    def _known(self) -> set[str]:
        return set(self.vocabulary.symbols) - set(SPECIALS)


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


def _script(character: str) -> str:
    """Such as CJK or ARABIC."""
    return unicodedata.name(character, "").partition(" ")[0]
