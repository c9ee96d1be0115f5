"""A pretrained encoder, such as multilingual BERT or XLM-R, in the place of fairseq's."""

import json
import logging
import sys
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqEncoder
from fairseq.models.transformer import TransformerEncoderBase
from torch import Tensor

from fairseq_cls.errors import UserError
from fairseq_cls.models.hub import (
    SAFELY,
    import_transformers,
    load_tokenizer,
    loading,
    stored_config,
)
from fairseq_cls.models.seq2seq.blueprint import SETTING
from fairseq_cls.text.vocabulary import SEPARATOR, SPECIALS, Vocabulary

logger = logging.getLogger(__name__)

PRETRAINED = "pretrained"
"""The `param_group` of its parameters, an attribute that fairseq keeps under --fp16."""
_MOST_FOREIGN = 0.05
_SAMPLED_ROWS = 100


class EncoderBackbone:
    """What the user named. Its weights are read only when they are asked for."""

    def __init__(self, name: str, config: Any, tokenizer: Any) -> None:
        self.name, self._config, self._tokenizer = name, config, tokenizer

    @classmethod
    def open(cls, name: str, config: Any) -> "EncoderBackbone | None":
        """None for a model of another kind."""
        with loading(f"The backbone {name}"):
            backbone = cls(name, config, tokenizer := load_tokenizer(name))
        return backbone if tokenizer.is_fast and None not in backbone._specials else None

    @cached_property
    def vocabulary(self) -> Vocabulary:
        tokenizer = self._tokenizer.backend_tokenizer.to_str()
        return Vocabulary.from_pretrained(tokenizer, self._specials)

    @property
    def max_lengths(self) -> tuple[int, int]:
        """Of a document, and of a summary, which a new decoder writes."""
        return _max_length(self._config), sys.maxsize

    @property
    def network(self) -> dict[str, Any]:
        """The settings from which the encoder is rebuilt with no download."""
        return {
            "backbone_config": json.dumps(stored_config(self._config)),
            SETTING: None,
            "encoder_embed_dim": self._config.hidden_size,
            "max_source_positions": self.max_lengths[0],
        }

    def warn_of_lost_marks(self, columns: Sequence[Sequence[str]]) -> None:
        """An uncased BERT strips them, which changes the words of Vietnamese and Japanese."""
        vocabulary = self.vocabulary
        texts = [text for column in columns for text in column[:_SAMPLED_ROWS]]
        written = [vocabulary.join(vocabulary.split(text)) for text in texts]
        if _marks(written) < _marks(texts) / 2:
            message = "%s removes this text's accents and other marks. A cased model keeps them."
            logger.warning(message, self.name)

    def download(self) -> None:
        self._load()

    def save(self, folder: Path) -> None:
        self._load().save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)

    def initialise(self, model: Any, source: Vocabulary, target: Vocabulary) -> None:
        """Give the encoder its weights, and a decoder of the same width the same embeddings."""
        library = self._load()
        model.encoder.model.load_state_dict(library.state_dict())
        model.encoder.library_ids.copy_(self._library_ids(source))
        table = library.get_input_embeddings().weight.detach()
        embeddings = model.decoder.embed_tokens.weight.detach()
        if embeddings.size(1) == table.size(1):
            embeddings.copy_(table[self._library_ids(target)])

    @property
    def _specials(self) -> list[str]:
        """In the order of fairseq's."""
        return [getattr(self._tokenizer, f"{name}_token") for name in ("cls", "pad", "sep", "unk")]

    def _library_ids(self, vocabulary: Vocabulary) -> Tensor:
        """By the token's string, since a fairseq dictionary numbers them otherwise."""
        ids = self._tokenizer.get_vocab()
        ids |= {ours: ids[theirs] for ours, theirs in zip(SPECIALS, self._specials, strict=True)}
        ids.setdefault(SEPARATOR, ids.get(self._tokenizer.mask_token, ids["<unk>"]))
        foreign = sum(symbol not in ids for symbol in vocabulary.symbols) / len(vocabulary.symbols)
        if foreign > _MOST_FOREIGN:
            raise UserError(
                f"{foreign:.0%} of the data's dictionary is not in the vocabulary of {self.name}. "
                f"Prepare the data with --backbone {self.name}."
            )
        return torch.tensor([ids.get(symbol, ids["<unk>"]) for symbol in vocabulary.symbols])

    def _load(self) -> Any:
        with loading(f"The backbone {self.name}") as library:
            model = library.AutoModel.from_pretrained(self.name, dtype=torch.float32, **SAFELY)
        return _without_pooler(model)


class PretrainedEncoder(FairseqEncoder):
    """It reads [CLS] first, as in pretraining, but returns one state for each of our tokens."""

    library_ids: Tensor

    def __init__(self, dictionary: Dictionary, config: str, recomputes: bool) -> None:
        super().__init__(dictionary)
        library = import_transformers()
        settings = library.AutoConfig.for_model(**json.loads(config))
        self.model = _without_pooler(library.AutoModel.from_config(settings, dtype=torch.float32))
        if recomputes:
            self.model.gradient_checkpointing_enable({"use_reentrant": False})
        self.register_buffer("library_ids", torch.zeros(len(dictionary), dtype=torch.long))
        for parameter in self.model.parameters():
            parameter.param_group = PRETRAINED

    def forward(self, src_tokens: Tensor, **_: Any) -> dict[str, list[Tensor]]:
        start = torch.full_like(src_tokens[:, :1], self.dictionary.bos())
        tokens = torch.cat([start, src_tokens], dim=1)
        padding = tokens.eq(self.dictionary.pad())
        output = self.model(input_ids=self.library_ids[tokens], attention_mask=(~padding).long())
        unused = ("encoder_embedding", "encoder_states", "src_tokens", "src_lengths")
        return {
            "encoder_out": [output.last_hidden_state[:, 1:].transpose(0, 1)],
            "encoder_padding_mask": [padding[:, 1:]],
            **{name: [] for name in unused},
        }

    reorder_encoder_out = TransformerEncoderBase.reorder_encoder_out

    def max_positions(self) -> int:
        return _max_length(self.model.config)


def _marks(texts: Sequence[str]) -> int:
    return sum(map(bool, map(unicodedata.combining, unicodedata.normalize("NFD", "".join(texts)))))


def _max_length(config: Any) -> int:
    """[CLS] takes one position, and RoBERTa's kin start counting after the padding id."""
    skipped = config.pad_token_id + 1 if config.model_type.endswith(("roberta", "camembert")) else 0
    return int(config.max_position_embeddings - skipped - 1)


def _without_pooler(model: Any) -> Any:
    if hasattr(model, "pooler"):
        model.pooler = None  # it would get no gradient, which stalls distributed training
    return model
