"""From rows of raw text to data folders."""

import logging
import sys
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fairseq_cls.corpus.splits import Corpus, Splits
from fairseq_cls.data.binary import copy_stream, write_stream
from fairseq_cls.data.codec import Codec
from fairseq_cls.data.folder import ROLE_PAIRS, DataFolder
from fairseq_cls.errors import UserError
from fairseq_cls.models.backbone import Backbone
from fairseq_cls.models.teacher_student import POSITIONS
from fairseq_cls.recipes.presets import Preset
from fairseq_cls.store.trained import TrainedModel
from fairseq_cls.text.truncation import Truncation
from fairseq_cls.text.vocabulary import SEPARATOR, Vocabulary

logger = logging.getLogger(__name__)

BETWEEN_PARTS = "\n"
"""In a summary of two parts, each of one line, this stands for the separator."""
_MOST_UNKNOWN = 0.5
_LIMIT_OPTIONS = {"doc": "--max-source-length", "summary": "--max-target-length"}


@dataclass(frozen=True)
class Limits:
    """The user's length limits in pieces. None leaves one to the preset or an existing model."""

    source: int | None = None
    target: int | None = None

    def for_vocabulary(
        self, vocabulary: Vocabulary, preset: Preset, backbone: Backbone | None = None
    ) -> tuple[Codec, Codec]:
        source, target = (
            Codec("", vocabulary, preset.max_source_length),
            Codec("", vocabulary, preset.max_target_length),
        )
        if backbone:
            return self._within(backbone.max_lengths, backbone.name, source, target)
        return self._within((sys.maxsize, sys.maxsize), None, source, target)

    def for_model(self, model: TrainedModel) -> tuple[Codec, Codec]:
        most = [model.network[name] for name in POSITIONS]
        return self._within(most, model.path, *model.text_codecs())

    def _within(
        self, allowed: Sequence[int], model: object, *defaults: Codec
    ) -> tuple[Codec, Codec]:
        codecs = []
        given = {"source": self.source, "target": self.target}
        for side, most, (name, limit) in zip(defaults, allowed, given.items(), strict=True):
            if limit and limit > most:
                raise UserError(f"--max-{name}-length is {limit}. {model} allows up to {most}.")
            codecs.append(replace(side, max_length=limit or min(side.max_length, most)))
        return codecs[0], codecs[1]


def teacher_roles(corpus: Corpus) -> dict[str, str]:
    return {"document": corpus.document, "summary": corpus.source_summary}


def student_roles(corpus: Corpus) -> dict[str, str]:
    roles = {"document": corpus.document, "summary": corpus.target_summary}
    if corpus.has(corpus.source_summary):
        roles |= {f"teacher_{role}": column for role, column in teacher_roles(corpus).items()}
    return roles


def write_data_folder(
    folder: Path,
    splits: Splits,
    roles: Mapping[str, str],
    codecs: tuple[Codec, Codec],
    *,
    two_parts: bool = False,
) -> None:
    """Fill the empty `folder`. `roles` names each role's column; `codecs` say how to cut text."""
    streams = {
        column: replace(codecs[role.endswith("summary")], lang=column.partition("_")[2])
        for role, column in roles.items()
    }
    write_streams(folder, splits, roles, streams, two_parts=two_parts)


def write_streams(
    folder: Path,
    splits: Splits,
    roles: Mapping[str, str],
    streams: Mapping[str, Codec],
    *,
    two_parts: bool = False,
) -> None:
    """As `write_data_folder`, with a side of its own for each column."""
    counts: dict[str, dict[str, dict[str, int]]] = {split: {} for split in splits}
    for column, side in streams.items():
        texts = splits["train"].texts(column) if "train" in splits else []
        if lacking := side.vocabulary.lacking_letters(texts):
            raise UserError(
                f"The given vocabulary cannot spell {column}: it lacks {lacking}. Give a model or "
                "a tokenizer that knows the language."
            )
    for column, side in streams.items():
        pairs = (tuple(map(roles.get, pair)) for pair in ROLE_PAIRS)
        names = [f"{pair[0]}-{pair[1]}.{column}" for pair in pairs if column in pair]
        for split, rows in splits.items():
            first, *copies = (folder / f"{split}.{name}" for name in dict.fromkeys(names))
            cutter = _Cutter(side, two_parts and column == roles["summary"])
            bar = tqdm(rows.texts(column), f"{split} {column}", leave=False, disable=None)
            write_stream(first, map(cutter.ids, bar), len(side.dictionary))
            for copy in copies:
                copy_stream(first, copy)
            counts[split][column] = cutter.report(split, column)
    for split, rows in splits.items():
        with (folder / f"{split}_lines.txt").open("w") as lines:
            lines.writelines(f"{line}\n" for line in rows.lines.data)
    DataFolder(folder, roles, streams).save(counts)


class _Cutter:
    """Cuts one column's texts into ids, and counts what that does to them."""

    def __init__(self, side: Codec, two_parts: bool) -> None:
        self._side, self._two_parts, self._lengths = side, two_parts, array("i")
        self._truncation = Truncation(side.max_length)
        self._pieces = self._unknown = 0

    def ids(self, text: str) -> list[int]:
        side, known = self._side, self._side.dictionary.indices
        parts = list(map(side.vocabulary.split, text.split(BETWEEN_PARTS, self._two_parts)))
        room = side.max_length // len(parts) - 1  # each ends with a separator or the end mark
        pieces = parts[0][:room]
        for part in parts[1:]:
            pieces += [SEPARATOR, *part[:room]]
        ids = list(map(known.get, pieces))
        if unknown := ids.count(None):
            ids = list(map(side.dictionary.index, pieces))
        self._lengths.append(length := sum(map(len, parts)) + len(parts))
        self._truncation.add(length, kept=len(ids) + 1)
        self._pieces += len(ids)
        self._unknown += unknown
        return [*ids, side.dictionary.eos_index]

    def report(self, split: str, column: str) -> dict[str, int]:
        rows, truncated, total = len(self._lengths), self._truncation.cut, self._pieces
        if split == "train" and self._unknown > _MOST_UNKNOWN * total:
            raise UserError(
                f"{self._unknown / total:.0%} of {column}'s tokens are not in the given "
                "vocabulary. Cut the text as that model's own was cut, or use a model whose "
                "vocabulary covers the language."
            )
        if total and (split == "train" or self._unknown):
            logger.info(
                "  %s %s: median length %d pieces, 95th percentile %d, longest %d; unknown: %s",
                *(split, column, *np.percentile(self._lengths, [50, 95, 100], method="higher")),
                f"{self._unknown:,} of {total:,}",
            )
        if truncated:
            option = _LIMIT_OPTIONS.get(column.partition("_")[0])
            advice = f" {option} sets the limit." if option else ""
            logger.info("  %s %s: %s%s", split, column, self._truncation.describe("rows"), advice)
        return {"rows": rows, "truncated": truncated, "pieces": total, "unknown": self._unknown}
