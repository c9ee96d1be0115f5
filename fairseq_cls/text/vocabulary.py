"""A model's symbols, and the way that raw text is cut into them and put back together."""

import io
import logging
import random
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from fairseq_cls.errors import UserError
from fairseq_cls.text.chinese import chinese_words
from fairseq_cls.text.pretrained import decode_tokens, load_tokenizer
from fairseq_cls.text.spans import Span, trimmed

logger = logging.getLogger(__name__)

SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")  # ids 0 to 3 of every fairseq dictionary
SEPARATOR = "<sep>"  # reserved for targets that hold two summaries
NO_TEXT = "<no-text>"  # starts the name of a pretrained model's output that spells nothing
_WORD_START = "▁"
_WORD_BREAK = "\x1f"  # white space, so normalised text never holds it
_HAN = re.compile("[\u4e00-\u9fff]+")
_SAMPLED_CHARACTERS_PER_PIECE = 300
_LONGEST_SAMPLE = 1000  # characters; sentencepiece skips lines of over 4,192 bytes


@dataclass(frozen=True)
class Vocabulary:
    symbols: tuple[str, ...]
    """In order of id, the specials included."""
    sentencepiece_model: bytes | None = None
    pretrained_tokenizer: str | None = None
    """A tokenizer.json. With neither, text is taken to be cut already, with spaces between."""

    @classmethod
    def from_sentencepiece(cls, model: bytes) -> "Vocabulary":
        processor = SentencePieceProcessor(model_proto=model)
        pieces = processor.id_to_piece(list(range(len(processor))))
        return cls(tuple(dict.fromkeys([*SPECIALS, *pieces])), model)

    @classmethod
    def from_pretrained(cls, tokenizer: str, specials: Sequence[str]) -> "Vocabulary":
        """fairseq's specials take the place of the tokenizer's `specials`."""
        ids = load_tokenizer(tokenizer).get_vocab()
        tokens = (token for token in sorted(ids, key=ids.get) if token not in specials)
        return cls(tuple(dict.fromkeys([*SPECIALS, *tokens, SEPARATOR])), None, tokenizer)

    @property
    def has_tokenizer(self) -> bool:
        return bool(self.sentencepiece_model or self.pretrained_tokenizer)

    @cached_property
    def has_word_starts(self) -> bool:
        """Whether the symbols came from sentencepiece."""
        return any(symbol.startswith(_WORD_START) for symbol in self.symbols)

    def split(self, text: str) -> list[str]:
        if self.pretrained_tokenizer:
            tokens = self._pretrained.encode(normalize(text), add_special_tokens=False).tokens
            return ["<unk>" if token in SPECIALS else token for token in tokens]
        if self.sentencepiece_model is None:
            return normalize(text).split()
        return list(self._processor.encode(normalize(text), out_type=str))

    def spans(self, text: str) -> list[Span]:
        """Where each piece of `split` lies in `text`, which must be normalised already."""
        if self.pretrained_tokenizer:
            return trimmed(text, self._pretrained.encode(text, add_special_tokens=False).offsets)
        if self.sentencepiece_model is None:
            return [token.span() for token in re.finditer(r"\S+", text)]
        return trimmed(text, self._processor.encode_as_offset_mapping(text)["offsets"])

    def join(self, pieces: Sequence[str]) -> str:
        """One line of plain text."""
        if self.pretrained_tokenizer:
            return normalize(decode_tokens(self._pretrained, pieces))
        if self.sentencepiece_model is not None:
            spelled = [piece for piece in pieces if not piece.startswith(NO_TEXT)]
            return normalize(self._processor.decode_pieces(spelled) if spelled else "")
        if self.has_word_starts:
            return normalize("".join(pieces).replace(_WORD_START, " "))
        return " ".join(pieces).replace("@@ ", "").removesuffix("@@")

    @cached_property
    def _pretrained(self) -> Any:
        return load_tokenizer(str(self.pretrained_tokenizer))

    @cached_property
    def _processor(self) -> SentencePieceProcessor:
        return SentencePieceProcessor(model_proto=self.sentencepiece_model)


def normalize(text: str) -> str:
    """Compose accents, and turn every run of white space into one space. Nothing else changes."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def learn_vocabulary(columns: Iterable[Sequence[str]], size: int) -> Vocabulary:
    """Learn byte-pair pieces from a bounded sample of each column. Bytes spell what they lack."""
    budget = size * _SAMPLED_CHARACTERS_PER_PIECE
    sample = [_mark_words(text) for column in columns for text in _sample(column, budget)]
    model = io.BytesIO()
    try:
        SentencePieceTrainer.train(
            sentence_iterator=iter(sample),
            model_writer=model,
            model_type="bpe",
            vocab_size=max(size, len(SPECIALS)),
            hard_vocab_limit=False,
            byte_fallback=True,
            normalization_rule_name="identity",
            pretokenization_delimiter=_WORD_BREAK,
            bos_id=0,
            pad_id=1,
            eos_id=2,
            unk_id=3,
            control_symbols=[SEPARATOR],
            minloglevel=2,
        )
    except RuntimeError as error:
        if needed := re.search(r"required_chars\. \d+ vs (\d+)", str(error)):
            raise UserError(
                f"A vocabulary of {size} pieces cannot hold this corpus's characters. "
                f"Pass --vocab-size {2 * int(needed[1])}."
            ) from None
        raise
    vocabulary = Vocabulary.from_sentencepiece(model.getvalue())
    if len(vocabulary.symbols) < size:
        logger.info(
            "The text fills a vocabulary of only %d pieces, so that is used and not %d.",
            len(vocabulary.symbols),
            size,
        )
    return vocabulary


def _sample(texts: Sequence[str], characters: int) -> Iterator[str]:
    for index in random.Random(0).sample(range(len(texts)), len(texts)):
        if characters <= 0:
            return
        kept = normalize(texts[index])[:_LONGEST_SAMPLE]
        characters -= len(kept)
        yield kept


def _mark_words(text: str) -> str:
    """Chinese has no spaces. Unmarked, its pieces run across words and memorise whole phrases."""
    return _HAN.sub(lambda run: _WORD_BREAK.join(chinese_words(run[0], guess_unknown=False)), text)
