"""From rows of raw text to data folders, through stock fairseq-preprocess."""

import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from fairseq_cls.corpus.splits import Corpus, Splits
from fairseq_cls.corpus.table import Row
from fairseq_cls.data.folder import ROLE_PAIRS, DataFolder
from fairseq_cls.data.side import Side, dictionary_path
from fairseq_cls.errors import UserError
from fairseq_cls.models.backbone import Backbone
from fairseq_cls.models.trained import TrainedModel
from fairseq_cls.recipes.commands import command_line, run_fairseq
from fairseq_cls.recipes.presets import Preset
from fairseq_cls.text.lines import join_lines
from fairseq_cls.text.vocabulary import SEPARATOR, Vocabulary

logger = logging.getLogger(__name__)

BETWEEN_PARTS = "\n"
"""In a cell, which as normalised text holds none, this stands for the separator."""
_PIECES = Path("pieces")  # relative, since fairseq splits paths at commas
_MOST_UNKNOWN = 0.5
_LIMIT_OPTIONS = {"doc": " (--max-source-length)", "summary": " (--max-target-length)"}


@dataclass(frozen=True)
class Limits:
    """The user's length limits in pieces. None leaves one to the preset or an existing model."""

    source: int | None = None
    target: int | None = None

    def for_vocabulary(
        self, vocabulary: Vocabulary, preset: Preset, backbone: Backbone | None = None
    ) -> tuple[Side, Side]:
        source = self.source or preset.max_source_length
        if backbone:
            if self.source and source > backbone.max_length:
                raise UserError(
                    f"--max-source-length is {source}. "
                    f"{backbone.name} allows up to {backbone.max_length}."
                )
            source = min(source, backbone.max_length)
        return (
            Side("", vocabulary, source),
            Side("", vocabulary, self.target or preset.max_target_length),
        )

    def for_model(self, model: TrainedModel) -> tuple[Side, Side]:
        sides = []
        given = {"source": self.source, "target": self.target}
        for side, (name, limit) in zip(model.text_sides(), given.items(), strict=True):
            most = model.network[f"max_{name}_positions"]
            if limit and limit > most:
                raise UserError(
                    f"--max-{name}-length is {limit}. {model.path} allows up to {most}."
                )
            sides.append(replace(side, max_length=limit or side.max_length))
        return sides[0], sides[1]


def teacher_roles(corpus: Corpus) -> dict[str, str]:
    return {"document": corpus.document, "summary": corpus.source_summary}


def student_roles(corpus: Corpus) -> dict[str, str]:
    roles = {"document": corpus.document, "summary": corpus.target_summary}
    if corpus.has(corpus.source_summary):
        roles |= {f"teacher_{role}": column for role, column in teacher_roles(corpus).items()}
    return roles


def write_data_folder(
    folder: Path, splits: Splits, roles: Mapping[str, str], sides: tuple[Side, Side]
) -> None:
    """Fill the empty `folder`. `roles` names each role's column; `sides` say how to cut text."""
    streams = {
        column: replace(sides[role.endswith("summary")], lang=column.partition("_")[2])
        for role, column in roles.items()
    }
    write_streams(folder, splits, roles, streams)


def write_streams(
    folder: Path, splits: Splits, roles: Mapping[str, str], streams: Mapping[str, Side]
) -> None:
    """As `write_data_folder`, with a side of its own for each column."""
    counts: dict[str, dict[str, dict[str, int]]] = {split: {} for split in splits}
    (pieces := folder / _PIECES).mkdir()
    for column, side in streams.items():
        side.save(pieces, column)
        for split, rows in splits.items():
            path = pieces / f"{split}.{column}"
            counts[split][column] = _write_pieces(path, rows, split, column, side)
    for arguments in _binarizing(splits, roles):
        run_fairseq("preprocess", arguments, folder=folder, log=folder / "prepare.log")
    shutil.rmtree(pieces)
    for split, rows in splits.items():
        (folder / f"{split}_lines.txt").write_text(join_lines(str(row.line) for row in rows))
    DataFolder(folder, roles, streams).save(counts)


def commands(splits: Iterable[str], roles: Mapping[str, str]) -> list[list[str]]:
    """Those that `write_streams` runs."""
    return [command_line("preprocess", arguments) for arguments in _binarizing(splits, roles)]


def _write_pieces(
    path: Path, rows: Sequence[Row], split: str, column: str, side: Side
) -> dict[str, int]:
    known = set(side.vocabulary.symbols)
    truncated = total = unknown = 0
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        for row in tqdm(rows, desc=f"{split} {column}", unit="row", leave=False, disable=None):
            parts = list(map(side.vocabulary.split, row.cells[column].split(BETWEEN_PARTS)))
            room = side.max_length // len(parts) - 1  # each ends with a separator or the end mark
            truncated += any(len(part) > room for part in parts)
            pieces = [piece for part in parts for piece in (SEPARATOR, *part[:room])][1:]
            total += len(pieces)
            unknown += sum(piece not in known for piece in pieces)
            stream.write(" ".join(pieces) + "\n")

    if split == "train" and unknown > _MOST_UNKNOWN * total:
        raise UserError(
            f"{unknown / total:.0%} of {column}'s tokens are not in the given vocabulary. Cut the "
            "text as that model's own was cut, or use a model whose vocabulary covers the language."
        )
    if truncated:
        option = _LIMIT_OPTIONS.get(column.partition("_")[0], "")
        logger.info(
            "  %s %s: %s of %s rows are truncated to %d pieces%s",
            *(split, column, f"{truncated:,}", f"{len(rows):,}", side.max_length, option),
        )
    if unknown:
        logger.info("  %s %s: %s of %s tokens are unknown", split, column, unknown, total)
    return {"rows": len(rows), "truncated": truncated, "pieces": total, "unknown": unknown}


def _binarizing(splits: Iterable[str], roles: Mapping[str, str]) -> Iterator[list[object]]:
    for pair in ROLE_PAIRS:
        if pair[0] in roles:
            source, target = (roles[role] for role in pair)
            yield [
                *("--source-lang", source, "--target-lang", target, "--destdir", "."),
                *("--srcdict", dictionary_path(_PIECES, source)),
                *("--tgtdict", dictionary_path(_PIECES, target)),
                *(word for split in splits for word in (f"--{split}pref", _PIECES / split)),
            ]
