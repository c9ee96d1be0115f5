"""A pretrained model's tokenizer, through the `tokenizers` library alone."""

from collections.abc import Sequence
from typing import Any

import regex

from fairseq_cls.extras import import_extra

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\u3000-\u303f\uff00-\uffef]"
# WordPiece forgets where spaces were, and its decoder puts one between any two words.
_SPURIOUS_SPACE = regex.compile(
    rf"(?<={_UNSPACED}) | (?={_UNSPACED})|(?<=[(\[$]) | (?=[)\]%:;،؛؟])"
    r"|(?<=\w) (?=[-'] ?\w)|(?<=\w ?[-']) (?=\w)|(?<=\d[.,]) (?=\d)"
)


def load_tokenizer(description: str) -> Any:
    library = import_extra("tokenizers", "pretrained", "This model")
    tokenizer = library.Tokenizer.from_str(description)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # "[SEP]" in a document is text
    return tokenizer


def read_back(tokenizer: Any, text: str) -> str | None:
    """`text` as its pieces spell it, or None if one of them is unknown."""
    ids = tokenizer.encode(text, add_special_tokens=False).ids
    unknown = {tokenizer.token_to_id(name) for name in ("<unk>", "[UNK]")}
    return None if unknown.intersection(ids) else str(tokenizer.decode(ids)).strip()


def decode_tokens(tokenizer: Any, tokens: Sequence[str]) -> str:
    ids = [id_ for id_ in map(tokenizer.token_to_id, tokens) if id_ is not None]
    text: str = tokenizer.decode(ids)
    is_wordpiece = type(tokenizer.model).__name__ == "WordPiece"
    return _SPURIOUS_SPACE.sub("", text) if is_wordpiece else text
