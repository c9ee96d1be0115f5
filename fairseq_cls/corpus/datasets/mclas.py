"""MCLAS's shards of En2ZhSum and Zh2EnSum."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import regex

from fairseq_cls.corpus.datasets.records import Dataset, Record
from fairseq_cls.errors import UserError, raise_if_exhausted
from fairseq_cls.text.columns import Column
from fairseq_cls.text.sentences import join_sentences

_SHARD = re.compile(r"(?:.*[._-])?(train|valid|test)[._-](\d+)(?:\.bert)?\.pt")
_KEYS = ("src_txt", "tgt_txt", "tgt_txt_eng")
_SPACE_WITHIN_CHINESE = regex.compile(r"(?<=[\p{Han}，。]) (?=[\p{Han}，。])")


def read_shards(folder: Path, kept: int | None) -> Dataset:
    """Past the first `kept` training shards, rows lose their cross-lingual summary."""
    shards: dict[str, dict[int, Path]] = {}
    for path in sorted(folder.glob("*.pt")):  # by name, as MCLAS sorts them: 0, 1, 10, 100, 101
        if match := _SHARD.fullmatch(path.name):
            if other := shards.setdefault(match[1], {}).get(int(match[2])):
                raise UserError(f"There is both {other} and {path}. Keep one dataset in a folder.")
            shards[match[1]][int(match[2])] = path
    if "train" not in shards:
        raise UserError(f"{folder} holds no shard such as NAME.train.0.bert.pt. Check the path.")
    columns = _columns(_load(shards["train"][min(shards["train"])]))

    def records(split: str) -> Iterator[Record]:
        source = Column(columns[0]).lang
        for index, path in enumerate(shards[split].values()):
            whole = split != "train" or kept is None or index < kept
            for texts in _load(path):
                cells = zip(columns, texts, strict=True)
                yield {column: text for column, text in cells if whole or column.endswith(source)}

    return {split: records(split) for split in shards}


def _columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """The keys do not say which summary is in which language, but the script does."""
    shares = [
        len(regex.findall(r"\p{Han}", text := "".join(column))) / max(len(text), 1)
        for column in zip(*rows, strict=True)
    ]
    summaries = ["summary_zh", "summary_en"][:: 1 if shares[1] > shares[2] else -1]
    return ["doc_zh" if shares[0] > 0.1 else "doc_en", *summaries]


def _load(path: Path) -> list[list[str]]:
    import torch  # the other readers need not wait for it

    try:
        rows = [[_text(row[key]) for key in _KEYS] for row in torch.load(path, weights_only=True)]
    except Exception as error:  # torch raises many kinds for a file of another sort
        raise_if_exhausted(error, path)
        rows = []
    if not rows:
        raise UserError(
            f"{path} is not a list of plain records with {', '.join(_KEYS)}. "
            "Give MCLAS's preprocessed shards."
        )
    return rows


def _text(value: Any) -> str:
    """One text from a list of sentences, or from sentences with <q> between them."""
    parts = (value if isinstance(value, str) else "<q>".join(value)).split("<q>")
    text, _ = join_sentences(part.strip() for part in parts)
    return _SPACE_WITHIN_CHINESE.sub("", text)
