"""The steps of the recipes that learn from cross-lingual examples."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from fairseq_cls.corpus.splits import Corpus, Splits
from fairseq_cls.criterions.sinkhorn_kd import SinkhornKDConfig
from fairseq_cls.data.side import Side
from fairseq_cls.errors import UserError
from fairseq_cls.models.checkpoint import read_model
from fairseq_cls.models.teacher_student import MODEL_NAME
from fairseq_cls.recipes import preparation
from fairseq_cls.recipes.experiment import Experiment, System, from_step, read_vocabulary
from fairseq_cls.recipes.methods import CROSS_ENTROPY
from fairseq_cls.recipes.steps import fingerprint_rows
from fairseq_cls.tasks.first_weights import SCRATCH

logger = logging.getLogger(__name__)


class Supervised:
    """Plans steps on request. Bad input is refused here, before any step has run."""

    def __init__(self, experiment: Experiment, corpus: Corpus) -> None:
        self.experiment, self.corpus, self.settings = experiment, corpus, experiment.settings
        start = self.settings.start_from
        self._start = Path(start) if start and start != SCRATCH else None
        self._given = [path for path in (self.settings.teacher, self._start) if path]
        self._given_sides = self._check_given_models() if self._given else None

    def teacher(self) -> System:
        """The source-language summarizer."""
        column = self.corpus.source_summary
        return System(self._teacher, self.corpus.document, column, self.corpus.splits(column))

    def student(self, name: str, flags: Sequence[object], *, taught: bool) -> System:
        """A cross-lingual model. It starts from the teacher unless the user chose otherwise."""
        corpus, settings = self.corpus, self.settings
        splits = corpus.splits(corpus.target_summary, keep=settings.triples, seed=settings.seed)
        if taught and not any(row.has(corpus.source_summary) for row in splits["train"]):
            corpus.tables["train"].require(*corpus.columns)
            raise UserError(
                f"None of the training rows of {name} has a {corpus.source_summary} for the "
                "teacher to write. Add some, or raise --triples."
            )
        data = self._data("student", splits, preparation.student_roles(corpus))
        flags = [*flags, *self._start_flags]
        if taught or settings.teacher or not settings.start_from:
            flags += ["--teacher", from_step(self._teacher)]
        model = self.experiment.train(name, data, splits, settings.preset.student, flags)
        return System(model, corpus.document, corpus.target_summary, splits)

    @property
    def kd_weight(self) -> float:
        given = self.settings.kd_weight
        return SinkhornKDConfig.kd_weight if given is None else given

    @cached_property
    def _teacher(self) -> Path:
        if self.settings.teacher:
            return self.experiment.imported(self.settings.teacher)
        splits = self.corpus.splits(self.corpus.source_summary)
        data = self._data("teacher", splits, preparation.teacher_roles(self.corpus))
        flags = [*CROSS_ENTROPY, *self._start_flags]
        return self.experiment.train("teacher", data, splits, self.settings.preset.teacher, flags)

    @cached_property
    def _start_flags(self) -> list[object]:
        start: object = self.settings.start_from
        if self._start:
            start = from_step(self.experiment.imported(self._start))
        arch = MODEL_NAME if self._given else self.settings.preset.arch
        return ["--arch", arch, *(["--start-from", start] if start else [])]

    @cached_property
    def _vocabulary(self) -> Path:
        """The folder whose vocabulary every model of these recipes shares."""
        if self._given:
            return self.experiment.imported(self._given[0])
        return self.experiment.vocabulary(self.corpus.training_text())

    def _data(self, name: str, splits: Splits, roles: Mapping[str, str]) -> Path:
        # Test text is read by the finished model alone, so changing it retrains nothing.
        used = {split: splits[split] for split in ("train", "valid")}
        vocabulary, preset, limits = self._vocabulary, self.settings.preset, self.experiment.limits

        def build(folder: Path) -> None:
            sides = self._given_sides or limits.for_vocabulary(read_vocabulary(vocabulary), preset)
            preparation.write_data_folder(folder, used, roles, sides)

        settings = {
            "vocabulary": vocabulary.name,
            "roles": roles,
            "limits": asdict(limits),
            "preset_limits": [preset.max_source_length, preset.max_target_length],
            "text": fingerprint_rows(used, *roles.values()),
        }
        title = f"Prepare the {name}'s data: {len(used['train']):,} training rows"
        return self.experiment.plan.add(f"{name}-data", title, settings, build, early=True)

    def _check_given_models(self) -> tuple[Side, Side]:
        if self.settings.vocab_size:
            raise UserError(f"The vocabulary is that of {self._given[0]}. Leave out --vocab-size.")
        first, *others = map(read_model, self._given)
        sides = self.experiment.limits.for_model(first)
        # A stock model's languages are only the names of its streams, such as "src".
        if self.settings.teacher and sides[0].vocabulary.sentencepiece_model:
            for verb, side in zip(("reads", "writes"), sides, strict=True):
                if side.lang != self.corpus.source_lang:
                    message = "The teacher %s %s %s, not %s."
                    logger.warning(message, first.path, verb, side.lang, self.corpus.source_lang)
        for start in others:
            for index, side in enumerate(start.text_sides()):
                name = f"The dictionary of {start.path}"
                if mismatch := first.dictionary_mismatch(index, side.vocabulary, name):
                    raise UserError(f"{mismatch}. Give two models with the same vocabulary.")
            if start.width != first.width:
                raise UserError(
                    f"The teacher {first.path} has width {first.width}, and {start.path} has "
                    f"width {start.width}. Give two models of the same width."
                )
        return sides
