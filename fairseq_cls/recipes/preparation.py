"""From rows of raw text to data folders, through stock fairseq-preprocess."""

import logging
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from fairseq_cls.corpus.splits import Corpus, Splits
from fairseq_cls.corpus.table import Row
from fairseq_cls.data.folder import ROLE_PAIRS, DataFolder
from fairseq_cls.data.side import Side, dictionary_path
from fairseq_cls.errors import UserError
from fairseq_cls.models.trained import TrainedModel
from fairseq_cls.recipes.commands import run_fairseq
from fairseq_cls.recipes.presets import Preset
from fairseq_cls.text.lines import join_lines
from fairseq_cls.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

_MOST_UNKNOWN = 0.5
_LIMIT_OPTIONS = {"doc": " (--max-source-length)", "summary": " (--max-target-length)"}


@dataclass(frozen=True)
class Limits:
    """The user's length limits in pieces. None leaves one to the preset or an existing model."""

    source: int | None = None
    target: int | None = None

    def for_vocabulary(self, vocabulary: Vocabulary, preset: Preset) -> tuple[Side, Side]:
        return (
            Side("", vocabulary, self.source or preset.max_source_length),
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
    with tempfile.TemporaryDirectory(dir=folder) as name:
        pieces = Path(Path(name).name)  # fairseq runs in `folder`: it splits paths at commas
        for column, side in streams.items():
            side.save(folder / pieces, column)
            for split, rows in splits.items():
                path = folder / pieces / f"{split}.{column}"
                counts[split][column] = _write_pieces(path, rows, split, column, side)
        for document, summary in ROLE_PAIRS:
            if document in roles:
                _binarize(folder, pieces, splits, roles[document], roles[summary])
    for split, rows in splits.items():
        (folder / f"{split}_lines.txt").write_text(join_lines(str(row.line) for row in rows))
    DataFolder(folder, roles, streams).save(counts)


def _write_pieces(
    path: Path, rows: Sequence[Row], split: str, column: str, side: Side
) -> dict[str, int]:
    known = set(side.vocabulary.symbols)
    truncated = total = unknown = 0
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        for row in tqdm(rows, desc=f"{split} {column}", unit="row", leave=False, disable=None):
            pieces = side.vocabulary.split(row.cells[column])
            truncated += len(pieces) >= side.max_length
            del pieces[side.max_length - 1 :]  # leaves room for the end-of-sentence mark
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


def _binarize(folder: Path, pieces: Path, splits: Iterable[str], source: str, target: str) -> None:
    arguments: list[object] = ["--source-lang", source, "--target-lang", target, "--destdir", "."]
    arguments += ["--srcdict", dictionary_path(pieces, source)]
    arguments += ["--tgtdict", dictionary_path(pieces, target)]
    for split in splits:
        arguments += [f"--{split}pref", pieces / split]
    run_fairseq("preprocess", arguments, folder=folder, log=folder / "prepare.log")
