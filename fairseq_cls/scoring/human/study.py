"""A study: which rater sees what, in which order, and the key that undoes the blinding."""

import hashlib
import json
import random
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

from fairseq_cls.corpus.table import read_table
from fairseq_cls.defaults import BEST_WORST, QUESTIONS
from fairseq_cls.errors import UserError
from fairseq_cls.files.storage import FolderFormat
from fairseq_cls.files.tables.options import Reading
from fairseq_cls.files.tables.workbook_copy import LONGEST_CELL
from fairseq_cls.scoring.human.workbook import ITEM, write_sheet

STUDY = FolderFormat("fairseq-cls rating study", version=1, file="key.json")
SHEETS = "sheets"

_INSTRUCTIONS = {
    BEST_WORST: "Read each document and its summaries. Give the letter of the best summary and of "
    "the worst, judging how informative, faithful, coherent and fluent they are.",
    QUESTIONS: "Answer each question in a few words, from the summary alone. "
    "Write ? if the summary does not say. Leave the last column empty.",
}


class Item(NamedTuple):
    shown: dict[str, str]
    """The cells of its row in the sheet."""
    hidden: dict[str, Any]
    """Its entry in the key."""


class Question(NamedTuple):
    text: str
    answers: list[str]


def best_worst_sheets(
    documents: Sequence[str],
    systems: Mapping[str, Sequence[str]],
    *,
    raters: int,
    samples: int,
    seed: int,
) -> list[list[Item]]:
    """Every rater sees the same documents, with rows and summaries in an order of their own."""
    if not 2 <= len(systems) <= len(ascii_uppercase):
        raise UserError(
            f"Best-worst compares 2 to 26 systems, not {len(systems)}. Change --systems."
        )
    generator = random.Random(seed)
    usable = [index for index, document in enumerate(documents) if document.strip()]
    if not usable:
        raise UserError("--documents has no text. Give one document a line.")
    chosen = generator.sample(usable, min(samples, len(usable)))
    sheets = []
    for _ in range(raters):
        items = []
        for index in generator.sample(chosen, len(chosen)):
            names = generator.sample(list(systems), len(systems))
            order = dict(zip(ascii_uppercase, names, strict=False))
            summaries = {letter: systems[name][index] for letter, name in order.items()}
            shown = {"document": documents[index], **summaries, "best": "", "worst": ""}
            items.append(Item(shown, {"line": index + 1, "systems": order}))
        sheets.append(items)
    return sheets


def question_sheets(
    questions: Mapping[int, Sequence[Question]],
    systems: Mapping[str, Sequence[str]],
    *,
    raters: int,
    seed: int,
) -> list[list[Item]]:
    """A rater meets each document through one summary only, so that no other can give it away."""
    if raters % len(systems):
        raise UserError(
            f"{raters} raters cannot share {len(systems)} systems equally. "
            f"Pass --raters {2 * len(systems)}, or another multiple of {len(systems)}."
        )
    generator = random.Random(seed)
    names = generator.sample(list(systems), len(systems))
    lines = generator.sample(list(questions), len(questions))
    sheets = []
    for rater in range(raters):
        items = []
        for turn, line in generator.sample(list(enumerate(lines)), len(lines)):
            system = names[(rater + turn) % len(names)]
            for number, question in enumerate(questions[line], 1):
                shown = {"summary": systems[system][line - 1], "question": question.text}
                hidden = {"line": line, "question": number, "system": system}
                blanks = {"answer": "", "correct": ""}
                items.append(Item(shown | blanks, {**hidden, "answers": question.answers}))
        sheets.append(items)
    return sheets


def read_questions(path: Path, lines: int, reading: Reading) -> dict[int, list[Question]]:
    """By the line of the summaries that they are about, from 1 to `lines`."""
    questions: dict[int, list[Question]] = {}
    columns = ("line", "question", "answer")
    table = read_table([path], {column: column for column in columns}, reading)
    for row in table.rows:
        line, text, answer = (row.cells[column] for column in columns)
        if not (text and answer and line.isdecimal() and 1 <= int(line) <= lines):
            raise UserError(
                f'{path}, {table.unit} {row.line}: give a "question", its "answer", and the '
                f'"line" of the summaries that it is about, from 1 to {lines}.'
            )
        answers = [each.strip() for each in answer.split("|") if each.strip()]
        questions.setdefault(int(line), []).append(Question(text, answers))
    return questions


def write_study(
    folder: Path, task: str, systems: Sequence[str], sheets: Sequence[Sequence[Item]]
) -> None:
    """Fill the empty `folder` with a sheet for each rater, and the key that raters must not see."""
    # Items carry the study's own tag, so that a sheet cannot be read with another study's key.
    tag = hashlib.sha256(json.dumps(sheets).encode()).hexdigest()[:6]
    letters = list(ascii_uppercase[: len(systems)])
    choices = {"best": letters, "worst": letters, "correct": ["yes", "no"]}
    key: dict[str, Any] = {}
    for item in chain.from_iterable(sheets):
        if (length := max(map(len, item.shown.values()))) > LONGEST_CELL:
            raise UserError(
                f"Line {item.hidden['line']} has a text of {length:,} characters, and Excel's "
                f"cells hold {LONGEST_CELL:,}. Shorten it, or leave its document blank to skip it."
            )
    (folder / SHEETS).mkdir()
    for rater, items in enumerate(sheets, 1):
        named = {f"R{rater}-{number:03}-{tag}": item for number, item in enumerate(items, 1)}
        rows = [{ITEM: name, **item.shown} for name, item in named.items()]
        write_sheet(folder / SHEETS / f"rater-{rater}.xlsx", _INSTRUCTIONS[task], rows, choices)
        key |= {name: {"rater": rater, **item.hidden} for name, item in named.items()}
    STUDY.write(folder, {"task": task, "systems": systems, "items": key})
