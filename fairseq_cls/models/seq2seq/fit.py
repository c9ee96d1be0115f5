"""Whether a pretrained model suits a corpus and a precision, said before any training."""

import logging
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fairseq_cls.errors import UserError
from fairseq_cls.models.seq2seq.backbone import Seq2SeqBackbone
from fairseq_cls.models.seq2seq.blueprint import Seq2SeqConfig
from fairseq_cls.store.trained import TrainedModel
from fairseq_cls.text.languages import Language
from fairseq_cls.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pretrained:
    name: object
    blueprint: Seq2SeqConfig
    vocabulary: Vocabulary

    def check(self, columns: Mapping[str, Sequence[str]]) -> None:
        """By column, such as doc_zh. One with no text yet is judged by its language's script."""
        for column, texts in columns.items():
            self.blueprint.between(self.name, lang := column.partition("_")[2])
            if fault := (
                self.vocabulary.lacking_letters(texts) if texts else self._lacking_script(lang)
            ):
                raise UserError(
                    f"{self.name} cannot spell {column}: its vocabulary lacks {fault}. "
                    "Give a model that knows the language, such as google/mt5-small."
                )

    def _lacking_script(self, lang: str) -> str | None:
        lacking = self.vocabulary.speller.lacking(name := Language.of(lang).own_name)
        scripts = set(map(_script, filter(str.isalpha, lacking)))
        known = set(map(_script, set("".join(self.vocabulary.symbols))))
        return f"the script of {name}" if scripts and not scripts & known else None


def pretrained_of(model: object) -> Pretrained | None:
    """None unless it is a whole pretrained model, as a backbone or after training."""
    if isinstance(model, Seq2SeqBackbone):
        return Pretrained(model.name, model.blueprint, model.vocabulary)
    if isinstance(model, TrainedModel) and model.blueprint:
        return Pretrained(model.path, model.blueprint, model.text_codecs()[0].vocabulary)
    return None


def warn_of_overflow(blueprint: Seq2SeqConfig) -> None:
    """For a training in fp16."""
    if blueprint.family.overflows_fp16:
        logger.warning(
            "T5 and mT5 often overflow under --fp16 and --amp. Use --bf16, or full precision."
        )


def _script(character: str) -> str:
    """Such as CJK or ARABIC."""
    return unicodedata.name(character, "").partition(" ")[0]
