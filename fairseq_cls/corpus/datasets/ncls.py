"""En2ZhSum, Zh2EnSum and LCSTS. They look like XML, but their text is not escaped."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from fairseq_cls.corpus.datasets.records import Dataset, Record, find_file
from fairseq_cls.errors import UserError
from fairseq_cls.files.lines import read_lines
from fairseq_cls.text.columns import summary_in
from fairseq_cls.text.sentences import join_sentences

_SPLITS = ("train", "valid", "test")
_START = re.compile(r"<doc\b(?:[^>]*?=\s*[\"']?([^\"'>\s]*))?[^>]*>", re.IGNORECASE)
_ELEMENT = re.compile(r"<([A-Za-z][^<>]*)>(?:(.*)</\1>)?")
_Elements = list[tuple[str, str]]


def read_en2zh(folder: Path) -> Dataset:
    def records(path: Path) -> Iterator[Record]:
        for where, id_, elements in _documents(path):
            summaries = _summaries(elements, where, "zh")
            yield {"id": id_, "doc_en": _only(elements, "article", where), **summaries}

    return {split: records(find_file(folder, f"EN2ZHSUM_{split}.txt")) for split in _SPLITS}


def read_zh2en(folder: Path, lcsts: Path) -> Dataset:
    """Its articles are those of LCSTS's PART_I.txt, by id."""
    paths = {split: find_file(folder, f"ZH2ENSUM_{split}.txt") for split in _SPLITS}
    articles = {record["id"]: record for record in read_lcsts(lcsts)["train"]}

    def records(path: Path) -> Iterator[Record]:
        for where, id_, elements in _documents(path):
            if id_ not in articles:
                raise UserError(
                    f"{where}: {lcsts} has no article with the id {id_!r}. "
                    "Give LCSTS's whole PART_I.txt."
                )
            summaries = _summaries(elements, where, "en")
            yield articles[id_] | {column: text for column, text in summaries.items() if text}

    return {split: records(path) for split, path in paths.items()}


def read_lcsts(path: Path) -> Dataset:
    file = find_file(path, "PART_I.txt") if path.is_dir() else path

    def records() -> Iterator[Record]:
        tags = {"doc_zh": "short_text", "summary_zh": "summary"}
        for where, id_, elements in _documents(file):
            yield {"id": id_, **{name: _only(elements, tag, where) for name, tag in tags.items()}}

    return {"train": records()}


def _summaries(elements: _Elements, where: str, target: str) -> Mapping[str, str]:
    """The sentences in order. Where people corrected them, only the corrected ones count."""
    summaries: dict[str, str] = {}
    for lang in ("en", "zh"):
        own = [(tag, text) for tag, text in elements if tag.startswith(f"{lang}-ref")]
        corrected = [(tag, text) for tag, text in own if tag.endswith("human-corrected")]
        if not own and lang == target:
            raise UserError(
                f"{where}: this record has no <{lang.upper()}-REF> element; it has "
                f"{', '.join(tag for tag, _ in elements) or 'none'}. Check that it is NCLS's file."
            )
        summaries[summary_in(lang)], _ = join_sentences(text for _, text in corrected or own)
    return summaries


def _only(elements: _Elements, tag: str, where: str) -> str:
    texts = [text for name, text in elements if name == tag]
    if len(texts) != 1:
        raise UserError(
            f"{where}: this record has {len(texts)} <{tag}> elements, not 1. Restore the file."
        )
    return texts[0]


def _documents(path: Path) -> Iterator[tuple[str, str, _Elements]]:
    """Each record's place, its id, and its elements with their tags in lower case."""
    start, id_, tag = 0, "", ""
    elements: _Elements = []
    text: list[str] = []
    for number, line in enumerate(map(str.strip, read_lines(path)), 1):
        if tag and line.lower() == f"</{tag}>":
            elements.append((tag, " ".join(filter(None, text))))
            tag, text = "", []
        elif line.lower() == "</doc>" and start:
            if tag:
                raise UserError(f"{path}, line {number}: <{tag}> is not closed. Restore the file.")
            yield f"{path}, line {start}", id_, elements
            start, elements = 0, []
        elif tag:
            text.append(line)
        elif not start and (opening := _START.fullmatch(line)):
            start, id_ = number, opening[1] or ""
        elif start and not _START.match(line) and (element := _ELEMENT.fullmatch(line)):
            if element[2] is None:
                tag = element[1].lower()
            else:
                elements.append((element[1].lower(), element[2]))
        elif line:
            wanted = "a tag or </doc>" if start else "<doc id=...>"
            raise UserError(
                f"{path}, line {number}: expected {wanted}, and found {line[:40]!r}. "
                "Check that it is the dataset's own file."
            )
    if start:
        raise UserError(f"{path} ends inside the record of line {start}. Copy it again.")
