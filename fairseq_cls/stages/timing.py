"""Entering a run's steps in its budget. Only the preset auto has one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.models.kind import NetworkKind
from fairseq_cls.models.teacher_student import architecture_settings
from fairseq_cls.stages.budget import Source, Training
from fairseq_cls.stages.experiment import Experiment
from fairseq_cls.stages.overrides import take_count
from fairseq_cls.stages.pace import Lengths, Pace
from fairseq_cls.stages.settings import Schedule
from fairseq_cls.stages.training_flags import count_updates
from fairseq_cls.text.columns import DOCUMENT, Column, Pair

if TYPE_CHECKING:
    from fairseq_cls.stages.data import Data

_SAMPLED_ROWS = 200
_BYTES_OF_A_PIECE = 4.5
_GENERATED = 8000  # a decoder that copies has more, but learns no weights for them
_TAUGHT = 0.15


def fit_schedule(
    experiment: Experiment, name: str, data: "Data", teachers: int, changes: Mapping[str, str]
) -> Schedule:
    """With the updates that the budget allows, unless the user's `changes` fix them."""
    schedule, given = data.schedule, partial(take_count, dict(changes))
    if not (
        experiment.budget and (batch := given("batch-size", experiment.preset.batch_of(data.group)))
    ):
        return schedule
    batch, fixed = batch * (given("update-freq", 1) or 1), given("max-update", None)
    pace = _pace(experiment, data.group == "translator")
    parts = ((part.pairs[0], part.splits["train"]) for part in (data, *data.more))
    sources = [Source(pair[0], len(own), _lengths(experiment, own, pair)) for pair, own in parts]
    wanted = fixed or count_updates(schedule, data.size, batch * experiment.settings.processes)
    wanted = min(wanted, experiment.settings.max_update or wanted)
    overhead = 1 + _TAUGHT * teachers
    training = Training(
        name, pace, sources, wanted, batch, overhead, schedule.is_preparatory, bool(fixed)
    )
    experiment.budget.trainings[name] = training
    rows, lengths = len(data.splits["valid"]), sources[0].lengths
    searching = replace(pace, frozen=0).writing(rows, lengths, 1) * 4 / 3
    validating = pace.freezing(rows, lengths) + schedule.validations * searching
    experiment.budget.other_seconds[name, "validation"] = validating
    return replace(schedule, epochs=None, updates=training.updates(experiment.budget.effort))


def expect_writing(
    experiment: Experiment,
    key: Hashable,
    rows: Rows,
    pair: Pair,
    translation_beam: int | None = None,
) -> None:
    """Of the second column of `pair`, from the first: by a translator, or else by a summarizer."""
    if experiment.budget:
        pace, lengths = _pace(experiment, bool(translation_beam)), _lengths(experiment, rows, pair)
        search = _summarizer(experiment)[0].search
        beam = translation_beam or search.samples // 2 or search.beam  # samples share their starts
        experiment.budget.other_seconds[key] = pace.writing(len(rows), lengths, beam)


def piece_counts(experiment: Experiment, texts: Sequence[str]) -> list[float]:
    """Of a sample. Before a vocabulary is learned, they are guessed from the bytes."""
    sample = texts[:: len(texts) // _SAMPLED_ROWS + 1]
    if experiment.pretrained:
        return [len(experiment.pretrained[1].split(text)) + 1 for text in sample]
    return [len(text.encode()) / _BYTES_OF_A_PIECE + 1 for text in sample]


def _lengths(experiment: Experiment, rows: Rows, pair: Pair) -> Lengths:
    """A column that is yet to be written is taken to be as long as its like in another language."""
    preset, limits = experiment.preset, experiment.limits

    def mean(column: Column) -> float:
        alike = [column, *(each for each in rows.columns if Column(each).kind == column.kind)]
        known = (rows.having(each).texts(each) for each in alike if each in rows.columns)
        is_read = column.kind == DOCUMENT
        own = preset.max_source_length if is_read else preset.max_target_length
        limit = limits["source" if is_read else "target"] or own
        counts = piece_counts(experiment, next(filter(None, known), [])) or [limit / 4]
        return fmean(min(count, limit) for count in counts)

    return Lengths(*map(mean, pair))


def _summarizer(experiment: Experiment) -> tuple[NetworkKind, int]:
    """Its kind, and the size of its dictionary."""
    if given := experiment.given:
        return given[0].kind, given[0].dictionary_sizes[1]
    pretrained = experiment.pretrained
    return experiment.new_kind, len(pretrained[1].symbols) if pretrained else experiment.vocab_size


def _pace(experiment: Experiment, of_translator: bool) -> Pace:
    machine = experiment.settings.machine
    assert machine
    if of_translator:
        shape = architecture_settings(experiment.preset.arch)
        return Pace.of(machine, shape, experiment.vocab_size)
    kind, outputs = _summarizer(experiment)
    frozen = kind.frozen_layers
    return Pace.of(machine, kind.settings, min(outputs, _GENERATED) if frozen else outputs, frozen)
