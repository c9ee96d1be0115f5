"""Gigaword, DUC-2004, and their Chinese evaluation sets by Duan et al.

Gigaword has a # for each digit, so every input is masked like that. References keep what they have.
"""

import html
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import regex

from fairseq_cls.corpus.datasets.records import Dataset, Record, aligned_records
from fairseq_cls.text.columns import DOCUMENT, Column

_WIDE = r"[\p{Han}\u3000-\u303f\uff00-\uffef“”‘’…—·]"
_SEGMENTATION = regex.compile(rf"(?<={_WIDE})\s+|\s+(?={_WIDE})")
_MOSES_ESCAPE = re.compile(r"&(?:amp|apos|quot|lt|gt|#91|#93|#124);")
_DIGIT = re.compile(r"\d")
_REFERENCES = ("summary_en", "summary_en_2", "summary_en_3", "summary_en_4")


def read_gigaword(folder: Path) -> Dataset:
    names = {
        "train": ("train.article.txt", "train.title.txt"),
        "valid": ("valid.article.filter.txt", "valid.title.filter.txt"),
        "test": ("Giga/input.txt", "Giga/task1_ref0.txt"),
    }
    return {
        split: _read(folder, {"doc_en": document, "summary_en": summary})
        for split, (document, summary) in names.items()
    }


def read_duc2004(folder: Path) -> Dataset:
    references = {column: f"DUC2004/task1_ref{n}.txt" for n, column in enumerate(_REFERENCES)}
    return {"test": _read(folder, {"doc_en": "DUC2004/input.txt", **references})}


def read_chinese_evaluation_sets(folder: Path) -> Dataset:
    def documents(prefix: str) -> dict[str, str]:
        return {"doc_zh": f"{prefix}.src.ch", "doc_en": f"{prefix}.src.en"}

    def gigaword(split: str) -> Iterator[Record]:
        prefix = f"gigaword-data/{split}"
        return _read(folder, {**documents(prefix), "summary_en": f"{prefix}.tgt.en"})

    references = {column: f"references/task1_ref{n}.tok" for n, column in enumerate(_REFERENCES)}
    duc = _read(folder, {**documents("duc2004-data/test"), **references})
    return {"valid": gigaword("valid"), "gigaword": gigaword("test"), "duc2004": duc}


def with_masked_digits(record: Record) -> Record:
    return {name: text if name == "id" else _DIGIT.sub("#", text) for name, text in record.items()}


def _read(folder: Path, files: Mapping[str, str]) -> Iterator[Record]:
    records = aligned_records(folder, files)
    return ({column: _clean(column, text) for column, text in each.items()} for each in records)


def _clean(column: str, text: str) -> str:
    # The files spell an unknown word in two ways, and Perl's ROUGE drops all that follows a "<".
    text = text.replace("<unk>", "UNK").replace(" @-@ ", "-")
    text = _MOSES_ESCAPE.sub(lambda escape: html.unescape(escape[0]), text)
    if column == "doc_zh":
        text = _SEGMENTATION.sub("", text)  # models read Chinese as it is written
    return _DIGIT.sub("#", text) if Column(column).kind == DOCUMENT else text
