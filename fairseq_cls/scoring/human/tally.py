"""From filled sheets to each system's score."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from fairseq_cls.defaults import BEST_WORST
from fairseq_cls.errors import UserError
from fairseq_cls.scoring.human.agreement import fleiss_kappa
from fairseq_cls.scoring.human.study import SHEETS, STUDY
from fairseq_cls.scoring.human.workbook import ITEM, read_sheet
from fairseq_cls.text.words import unicode_tokens

logger = logging.getLogger(__name__)

_VERDICTS = {
    **dict.fromkeys(("YES", "Y", "1", "TRUE"), True),
    **dict.fromkeys(("NO", "N", "0", "FALSE"), False),
}


class _Rating(NamedTuple):
    where: str
    cells: Mapping[str, str]
    item: Mapping[str, Any]


def tally(study: Path, sheets: Sequence[Path] = ()) -> dict[str, Any]:
    """Scores and agreement. Without `sheets`, they are read from the study's own folder."""
    if not STUDY.is_in(study):
        raise UserError(
            f"{study} has no {STUDY.file}. Give the folder that fairseq-cls sheets made."
        )
    key = STUDY.read(study)
    # "~$" marks the lock file that Excel keeps beside an open workbook.
    sheets = sheets or sorted((study / SHEETS).glob("[!~.]*.xlsx"))
    prefers = key["task"] == BEST_WORST
    columns = ("best", "worst") if prefers else ("answer", "correct")
    ratings = _read_ratings(sheets, key["items"], columns)
    if not ratings:
        raise UserError(
            f"No row is filled in. Put the filled sheets in {study / SHEETS}, or name them."
        )
    if unrated := len(key["items"]) - len(ratings):
        logger.warning(
            "Rows with no rating, which are left out: %d of %d", unrated, len(key["items"])
        )
    systems, votes = (_preferences if prefers else _answers)(ratings, key["systems"])
    return {
        "task": key["task"],
        "ratings": len(ratings),
        "unrated": unrated,
        "systems": systems,
        "agreement": {name: fleiss_kappa(each.values())._asdict() for name, each in votes.items()},
    }


def _read_ratings(
    sheets: Sequence[Path], items: Mapping[str, Any], columns: Sequence[str]
) -> list[_Rating]:
    ratings: dict[str, _Rating] = {}
    for path in sheets:
        for number, cells in read_sheet(path, columns):
            where, name = f"{path}, row {number}", cells[ITEM]
            if not any(cells[column] for column in columns):
                continue
            if name not in items:
                raise UserError(
                    f"{where}: the item {name!r} is not in this study's key. "
                    "Restore that cell, or give the study that the sheet came from."
                )
            if name in ratings:
                raise UserError(
                    f"{where}: {name} is also rated in {ratings[name].where}. Keep one."
                )
            ratings[name] = _Rating(where, cells, items[name])
    return list(ratings.values())


_Votes = dict[str, dict[Hashable, list[Hashable]]]  # by decision, then by subject


def _preferences(
    ratings: Sequence[_Rating], systems: Sequence[str]
) -> tuple[dict[str, Any], _Votes]:
    votes: _Votes = {"best": defaultdict(list), "worst": defaultdict(list)}
    for rating in ratings:
        picks = {end: _choice(rating, end, rating.item["systems"]) for end in votes}
        if picks["best"] == picks["worst"]:
            raise UserError(f"{rating.where}: one summary is both best and worst. Change one.")
        for end, system in picks.items():
            votes[end][rating.item["line"]].append(system)
    results = {}
    for system in systems:
        best, worst = (
            sum(v.count(system) for v in votes[end].values()) / len(ratings) for end in votes
        )
        results[system] = {"best": best, "worst": worst, "preference": best - worst}
    return results, votes


def _answers(ratings: Sequence[_Rating], systems: Sequence[str]) -> tuple[dict[str, Any], _Votes]:
    subjects: dict[Hashable, list[Hashable]] = defaultdict(list)
    verdicts: dict[str, list[bool]] = {system: [] for system in systems}
    unjudged = []
    for rating in ratings:
        item, answer = rating.item, unicode_tokens(rating.cells["answer"])
        if rating.cells["correct"]:
            correct = _choice(rating, "correct", _VERDICTS)
        else:
            correct = bool(answer) and answer in map(unicode_tokens, item["answers"])
            if answer and not correct:
                unjudged.append(rating.where)
        subjects[item["line"], item["question"], item["system"]].append(correct)
        verdicts[item["system"]].append(correct)
    if unjudged:
        logger.warning(
            "Answers that differ from the expected ones, and count as wrong: %d (first in %s). "
            "To judge them, put yes or no in the column 'correct'.",
            *(len(unjudged), unjudged[0]),
        )
    results = {
        system: {"answers": len(each), "correct": fmean(each) if each else None}
        for system, each in verdicts.items()
    }
    return results, {"correct": subjects}


def _choice(rating: _Rating, column: str, options: Mapping[str, Any]) -> Any:
    typed = rating.cells[column]
    if (choice := unicodedata.normalize("NFKC", typed).upper()) not in options:
        raise UserError(
            f"{rating.where}: {column} is {typed!r}. Write one of {', '.join(options)}."
        )
    return options[choice]
