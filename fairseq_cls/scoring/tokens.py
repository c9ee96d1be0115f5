"""Other tokens than plain words: those of jieba, and of a pretrained model."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import regex

from fairseq_cls.errors import UserError
from fairseq_cls.files.lines import read_lines
from fairseq_cls.text.words import chinese_words, unicode_tokens, visible

_SPACE_WITHIN_HAN = regex.compile(r"(?<=\p{Han})\s+(?=\p{Han})")
_HAN_RUN = regex.compile(r"(\p{Han}+)")


def jieba_tokens(text: str, lang: str = "zh") -> list[str]:
    """Chinese by word. Spaces between characters are ignored, so all systems are cut alike."""
    parts = _HAN_RUN.split(_SPACE_WITHIN_HAN.sub("", visible(text)))
    return [
        token
        for index, part in enumerate(parts)
        for token in (chinese_words(part) if index % 2 else unicode_tokens(part, lang))
    ]


@cache
def wordpiece_tokenizer(vocabulary: str, *, unknowns_match: bool) -> Callable[[str], list[str]]:
    """From a Hugging Face name, a tokenizer.json, a vocab.txt, or a folder that holds one."""
    import tokenizers as library  # few scorers need it

    path = Path(vocabulary)
    if path.is_dir():
        path /= "tokenizer.json" if (path / "tokenizer.json").exists() else "vocab.txt"
    if path.suffix == ".txt":
        pieces = list(read_lines(path))
        cased = any(piece != piece.lower() and not piece.startswith("[") for piece in pieces)
    try:
        if path.suffix == ".txt":
            ids = {piece: index for index, piece in enumerate(pieces)}
            tokenizer = library.BertWordPieceTokenizer(ids, lowercase=not cased)
        elif path.suffix == ".json":
            tokenizer = library.Tokenizer.from_file(str(path))
        else:
            tokenizer = library.Tokenizer.from_pretrained(vocabulary)
    except Exception as error:  # the library raises a bare Exception for most faults
        raise UserError(
            f"The vocabulary {vocabulary} cannot be loaded ({str(error).splitlines()[0]}) "
            "Check the name and the network, or give a vocab.txt or a tokenizer.json."
        ) from None
    tokenizer.no_truncation()
    tokenizer.no_padding()

    def tokens(text: str) -> list[str]:
        found = tokenizer.encode(text, add_special_tokens=False)
        return [
            text[start:end].lower() if token == "[UNK]" and not unknowns_match else token
            for token, (start, end) in zip(found.tokens, found.offsets, strict=True)
        ]

    return tokens
