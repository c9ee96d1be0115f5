"""From what the user gave as --backbone to an encoder, or to a whole model."""

from fairseq_cls.errors import UserError
from fairseq_cls.models.hub import SAFELY, loading
from fairseq_cls.models.pretrained_encoder import EncoderBackbone
from fairseq_cls.models.seq2seq.backbone import Seq2SeqBackbone
from fairseq_cls.models.seq2seq.blueprint import FAMILIES

Backbone = EncoderBackbone | Seq2SeqBackbone
_WHOLE_MODELS = "T5, mT5, BART, mBART, M2M or NLLB, such as google-t5/t5-small"


def open_backbone(name: str, prefix: str | None = None) -> Backbone:
    with loading(f"The backbone {name}") as library:
        config = library.AutoConfig.from_pretrained(name, **SAFELY)
    if config.model_type in FAMILIES:
        return Seq2SeqBackbone(name, config, prefix)
    if not config.is_encoder_decoder and (encoder := EncoderBackbone.open(name, config)):
        return encoder
    raise UserError(
        f"{name} is a {config.model_type} model. --backbone takes an encoder like "
        f"google-bert/bert-base-multilingual-cased, or a whole {_WHOLE_MODELS}."
    )


def open_seq2seq(name: str, prefix: str | None) -> Seq2SeqBackbone:
    with loading(f"The model {name}") as library:
        config = library.AutoConfig.from_pretrained(name, **SAFELY)
    if config.model_type not in FAMILIES:
        raise UserError(f"{name} is a {config.model_type} model. Give a {_WHOLE_MODELS}.")
    return Seq2SeqBackbone(name, config, prefix)
