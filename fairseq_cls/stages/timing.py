"""Entering a run's steps in its budget. Only the preset auto has one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.criterions.term import find_term
from fairseq_cls.models.copying.kind import Copying
from fairseq_cls.models.copying.sampled_softmax import SAMPLED_PIECES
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

_SAMPLED_ROWS = 100
_BYTES_OF_A_PIECE = 4.5
_PIECES_IN_BATCH = 800
_TAUGHT, _SECOND_PASS = 0.15, 0.45


def fit_schedule(
    experiment: Experiment,
    name: str,
    data: "Data",
    terms: Sequence[str],
    changes: Mapping[str, str],
) -> Schedule:
    """With the updates that the budget allows, unless the user's `changes` fix them."""
    schedule, given = data.schedule, partial(take_count, dict(changes))
    if not (experiment.budget and (usual := experiment.preset.batch_of(data.group))):
        return schedule
    parts = ((part.pairs[0], part.splits["train"]) for part in (data, *data.more))
    sources = [Source(pair[0], len(own), _lengths(experiment, own, pair)) for pair, own in parts]
    written = sum(rows * lengths.written for _, rows, lengths in sources)
    pace = _pace(experiment, data.group, written)
    if data.group != "translator":  # long summaries would leave few updates
        usual = min(usual, max(8 * round(_PIECES_IN_BATCH / sources[0].lengths.written / 8), 8))
    schedule = replace(schedule, batch_size=schedule.batch_size or usual)
    batch = (given("batch-size", schedule.batch_size) or usual) * (given("update-freq", 1) or 1)
    fixed = given("max-update", None)
    wanted = fixed or count_updates(schedule, data.size, batch * experiment.settings.processes)
    wanted = min(wanted, experiment.settings.max_update or wanted)
    overhead = 1 + sum(_SECOND_PASS if term == "r_drop" else _TAUGHT for term in terms[1:])
    is_sampled = all(find_term(term).allows_sampled_softmax for term in terms)
    learning = _pace(experiment, data.group, written, is_sampled)
    training = Training(
        learning, sources, wanted, batch, overhead, schedule.is_preparatory, bool(fixed)
    )
    experiment.budget.trainings[name] = training
    rows, lengths = len(data.splits["valid"]), sources[0].lengths
    searching = replace(pace, frozen=0).writing(rows, lengths, 1) * 4 / 3
    # A single validation takes the loss alone, which is a quarter of that work.
    searches = schedule.validations if schedule.validations > 1 else 1 / 4
    validating = pace.freezing(rows, lengths) + searches * searching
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
        pace = _pace(experiment, "translator" if translation_beam else "student")
        lengths = _lengths(experiment, rows, pair)
        search = experiment.summarizer_kind.search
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


def _pace(experiment: Experiment, group: str, written: float = 0, is_sampled: bool = False) -> Pace:
    """`written` is the pieces of all the training summaries."""
    machine = experiment.settings.machine
    assert machine
    if experiment.is_own_translator(group):
        shape = architecture_settings(experiment.preset.arch)
        return Pace.of(machine, shape, experiment.vocab_size)
    kind, outputs = experiment.summarizer_kind, experiment.vocab_size
    if experiment.given:
        outputs = experiment.given[0].dictionary_sizes[1]
    elif experiment.pretrained:
        outputs = len(experiment.pretrained[1].symbols)
    frozen = kind.frozen_layers
    if frozen:  # it generates some pieces only, as many as Heaps' law gives, and learns none
        outputs = min(outputs, round(4000 + 16 * min(written, 1e6) ** 0.5))
    if is_sampled and isinstance(kind, Copying) and not machine.has_gpu:
        outputs = min(outputs, SAMPLED_PIECES)
    return Pace.of(machine, kind.settings, outputs, frozen)
