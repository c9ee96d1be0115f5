"""Pairs of English and French provisions, from the XML of Canada's Acts and regulations."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import parse
from overlap import Record, comparable

_UNREAD = {"Label", "MarginalNote", "HistoricalNote", "Footnote", "FootnoteRef"}
_NOT_PROSE = {"Repealed", "TableGroup", "FormulaGroup", "Formula", "ImageGroup", "FormGroup"}
_NOT_PROSE |= {"MathML", "AmendedText", "ReadAsText", "Definition"}
_GENERIC = re.compile(
    "idem|short title|definitions?|interpretation|coming into force|for greater certainty"
)
_IN_FRENCH = {"eng/acts/": "fra/lois/", "eng/regulations/": "fra/reglements/"}
_IN_FRENCH |= {"/SOR-": "/DORS-", "/SI-": "/TR-", "_c._": "_ch._"}
_Pair = tuple[str, str]


class _Provision(NamedTuple):
    note: str = ""
    text: str = ""
    """Empty unless it is plain prose."""


def french_version(repository: Path, english: Path) -> Path:
    name = english.relative_to(repository).as_posix()
    for ours, theirs in _IN_FRENCH.items():
        name = name.replace(ours, theirs)
    return repository / name


def read_law(english_file: Path, french_file: Path) -> tuple[list[Record], list[Record]]:
    """Its records and its parallel pairs. A regulation's "act" is the first that enables it."""
    roots = [parse(path).getroot() for path in (english_file, french_file)]
    assert roots[0] is not None and roots[1] is not None
    enabling = roots[0].find("Identification/EnablingAuthority/XRefExternal[@link]")
    act = english_file.stem if enabling is None else enabling.attrib["link"]
    english, french = _provisions(roots[0]), _provisions(roots[1])
    records = [
        {"id": f"{english_file.stem}#{label}", "act": act, **record}
        for label, notes, texts in _under_each_note(english, french)
        if (record := _record(notes, texts))
    ]
    pairs = [
        {"en": en, "fr": fr, "act": act}
        for label in english.keys() & french.keys()
        for en, fr in zip(english[label], french[label], strict=True)
        if _correspond(en, fr) and 3 <= len(en.split()) <= 60 and 0.8 <= len(fr) / len(en) <= 1.5
    ]
    return records, pairs


def _provisions(root: Element) -> dict[str, _Provision]:
    """By label, in their order. A label that occurs twice cannot be paired, and is left out."""
    found, repeated = {}, set()
    for section in root.iterfind("Body/Section"):
        for index, part in enumerate(section.findall("Subsection") or [section]):
            label = _text(section.find("Label"))
            label += "" if part is section else _text(part.find("Label"))
            note = _text(part.find("MarginalNote"))
            if not note and index == 0:
                note = _text(section.find("MarginalNote"))
            text = _text(part)
            if text.startswith("[") or any(node.tag in _NOT_PROSE for node in part.iter()):
                text = ""
            if label in found:
                repeated.add(label)
            found[label] = _Provision(note, text)
    return {label: each for label, each in found.items() if label not in repeated}


def _text(element: Element | None) -> str:
    def running(node: Element) -> str:
        parts = (
            ("" if each.tag in _UNREAD else running(each)) + (each.tail or "") for each in node
        )
        inner = (node.text or "") + "".join(parts)
        return f" {inner} " if node.tag == "Text" else inner

    return "" if element is None else " ".join(running(element).split())


def _under_each_note(
    english: dict[str, _Provision], french: dict[str, _Provision]
) -> Iterator[tuple[str, _Pair, list[_Pair]]]:
    """A provision with a note in both languages, and those of its section that follow with none."""
    unit: tuple[str, _Pair, list[_Pair]] | None = None
    for label, en in english.items():
        fr = french.get(label, _Provision())
        if unit and (en.note or fr.note or label.partition("(")[0] != unit[0].partition("(")[0]):
            yield unit
            unit = None
        if en.note and fr.note:
            unit = label, (en.note, fr.note), []
        if unit:
            unit[2].append((en.text, fr.text))
    if unit:
        yield unit


def _record(notes: _Pair, texts: list[_Pair]) -> Record | None:
    (en, fr), (doc_en, doc_fr) = notes, map(" ".join, zip(*texts, strict=True))
    is_sound = (
        all(_correspond(*pair) for pair in texts)
        and 2 <= len(en.split()) <= 16
        and max(25, 3 * len(en.split())) <= len(doc_en.split()) <= 200
        # The notes are drafted apart, and those of very unequal length say different things.
        and 0.6 <= len(fr) / len(en) <= 2.2
        and not any(_GENERIC.fullmatch(comparable(note)) for note in notes)
        and not re.match(r"R\.S\.|\d{4}, c\.", en)  # a citation
        and set(re.findall(r"\d+", en)) == set(re.findall(r"\d+", fr))
    )
    record = {"doc_en": doc_en, "summary_en": en, "doc_fr": doc_fr, "summary_fr": fr}
    return record if is_sound else None


def _correspond(en: str, fr: str) -> bool:
    """By their lengths, and by sharing half of their numbers."""
    if not (en and fr and 0.6 <= len(fr) / len(en) <= 1.7):
        return False
    ungrouped = (re.sub(r"(?<=\d)[, ](?=\d{3}\b)", "", text) for text in (en, fr))
    ours, theirs = (set(re.findall(r"\d+", text)) for text in ungrouped)
    return len(ours & theirs) >= len(ours | theirs) / 2
