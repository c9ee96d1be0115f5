"""The steps of the recipes that learn from cross-lingual examples."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import Corpus, Splits
from fairseq_cls.criterions.sinkhorn_kd import SinkhornKDConfig
from fairseq_cls.data.codec import Codec
from fairseq_cls.errors import UserError
from fairseq_cls.models.teacher_student import MODEL_NAME
from fairseq_cls.recipes.methods import CROSS_ENTROPY
from fairseq_cls.runs.steps import Pending, fingerprint_rows
from fairseq_cls.runs.system import System
from fairseq_cls.stages import preparation
from fairseq_cls.stages.experiment import Experiment, from_step
from fairseq_cls.store.opening import open_model
from fairseq_cls.tasks.first_weights import SCRATCH
from fairseq_cls.text.languages import is_other_language
from fairseq_cls.text.normalization import normalize
from fairseq_cls.text.vocabulary import SEPARATOR

logger = logging.getLogger(__name__)


class Supervised:
    """Plans steps on request. Bad input is refused here, before any step has run."""

    def __init__(self, experiment: Experiment, corpus: Corpus) -> None:
        self.experiment, self.corpus, self.settings = experiment, corpus, experiment.settings
        start = self.settings.start_from
        self._start = Path(start) if start and start != SCRATCH else None
        self._given = [path for path in (self.settings.teacher, self._start) if path]
        self._other_language = ""
        self._given_sides = self._check_given_models() if self._given else None

    def teacher(self) -> System:
        """The source-language summarizer."""
        column = self.corpus.source_summary
        return System(self._teacher, self.corpus.document, column, self.corpus.splits(column))

    def student(
        self, name: str, flags: Sequence[object], *, taught: bool, writes_both: bool = False
    ) -> System:
        """A cross-lingual model. It starts from the teacher unless the user chose otherwise.

        `writes_both` puts the source-language summary and a separator before its own.
        """
        corpus, settings, splits = self.corpus, self.settings, self._student_splits
        if taught:
            self.require_own_language()
        if taught or writes_both:
            self._require_a_training_pair()
        if writes_both:
            data = self._joined_data(name)
        else:
            data = self._data("student", splits, preparation.student_roles(corpus))
        flags = [*flags, *self._start_flags]
        if taught or settings.teacher or not settings.start_from:
            flags += ["--teacher", from_step(self._teacher)]
        model = self.experiment.train(name, "student", data, splits, settings.preset.student, flags)
        return System(model, corpus.document, corpus.target_summary, splits)

    def require_own_language(self) -> None:
        """Of a given teacher that is to teach or to summarize, and is not just first weights."""
        if fault := self._other_language:
            raise UserError(f"{fault} Give one that summarizes in that language.")

    def require_both_summaries(self) -> Splits:
        """The students' rows that have both."""
        self._require_a_training_pair()
        return {
            split: rows.having(self.corpus.source_summary)
            for split, rows in self._student_splits.items()
        }

    def refuse_whole_model(self) -> None:
        if pretrained := self.experiment.pretrained:
            raise UserError(
                f"It writes two languages, and {pretrained.name} is set to one at a time. "
                "Use ncls or sinkhorn, or an encoder as --backbone."
            )

    @property
    def sinkhorn_flags(self) -> list[object]:
        weight, distance = self.settings.kd_weight, self.settings.kd_distance
        pooled = ["--kd-distance", distance] if distance not in (None, "sinkhorn") else []
        return ["--kd-weight", SinkhornKDConfig.kd_weight if weight is None else weight, *pooled]

    @cached_property
    def _student_splits(self) -> Splits:
        corpus, settings = self.corpus, self.settings
        return corpus.splits(corpus.target_summary, keep=settings.triples, seed=settings.seed)

    def _require_a_training_pair(self) -> None:
        corpus = self.corpus
        if not self._student_splits["train"].having(corpus.source_summary):
            corpus.tables["train"].require(*corpus.columns)
            raise UserError(
                f"None of the students' training rows has a {corpus.source_summary}. "
                "Add some, or raise --triples."
            )

    @cached_property
    def _teacher(self) -> Path:
        if self.settings.teacher:
            return self._imported(self.settings.teacher)
        splits = self.corpus.splits(self.corpus.source_summary)
        data = self._data("teacher", splits, preparation.teacher_roles(self.corpus))
        flags, schedule = [*CROSS_ENTROPY, *self._start_flags], self.settings.preset.teacher
        return self.experiment.train("teacher", "teacher", data, splits, schedule, flags)

    @cached_property
    def _start_flags(self) -> list[object]:
        start: object = self.settings.start_from
        if self._start:
            start = from_step(self._imported(self._start))
        shape = ["--arch", MODEL_NAME] if self._given else self.experiment.architecture
        return [*shape, *(["--start-from", start] if start else [])]

    @cached_property
    def _sides(self) -> Pending[tuple[Codec, Codec]]:
        """With the vocabulary that every model of these recipes shares."""
        experiment = self.experiment
        if given := self._given_sides:
            return Pending(self._imported(self._given[0]).name, lambda: given)
        vocabulary = experiment.summarizer_vocabulary(self.corpus.training_text())
        return Pending(vocabulary.identity, lambda: experiment.codecs(vocabulary.load()))

    def _joined_data(self, name: str) -> Path:
        corpus, given = self.corpus, self._given_sides
        self.refuse_whole_model()
        if given and given[1].separator < 0:
            raise UserError(
                f"The vocabulary of {self._given[0]} has no {SEPARATOR} to put between two "
                "summaries. Let this run train the teacher."
            )

        def joined(rows: Rows) -> Rows:
            parts = zip(*(map(normalize, rows.texts(c)) for c in corpus.columns[1:]), strict=True)
            return rows.with_column(
                corpus.target_summary, map(preparation.BETWEEN_PARTS.join, parts)
            )

        splits = {split: joined(rows) for split, rows in self._student_splits.items()}
        roles = {"document": corpus.document, "summary": corpus.target_summary}
        return self._data(f"{name}-student", splits, roles, parts=2)

    def _data(self, name: str, splits: Splits, roles: Mapping[str, str], parts: int = 1) -> Path:
        """Each summary is `parts` summaries, with the length limit of one each."""
        codecs, preset, train = self._sides, self.settings.preset, splits["train"]
        self.experiment.check_text({c: train.having(c).texts(c) for c in roles.values()})

        def build(folder: Path) -> None:
            document, summary = codecs.load()
            summary = replace(summary, max_length=parts * summary.max_length)
            preparation.write_data_folder(
                folder, splits, roles, (document, summary), two_parts=parts > 1
            )

        settings = {
            "vocabulary": codecs.identity,
            "roles": roles,
            "limits": asdict(self.experiment.limits),
            "preset_limits": [preset.max_source_length, preset.max_target_length],
            "text": fingerprint_rows(splits, *roles.values()),
        }
        title = f"Prepare the {name}'s data: {len(splits['train']):,} training rows"
        return self.experiment.plan.add(
            f"{name}-data",
            title,
            settings,
            build,
            early=True,
            revision=self.experiment.spelling_revision,
        )

    def _imported(self, model: Path) -> Path:
        return self.experiment.imported(model, self.corpus.source_lang)

    def _check_given_models(self) -> tuple[Codec, Codec]:
        if self.settings.vocab_size:
            raise UserError(f"The vocabulary is that of {self._given[0]}. Leave out --vocab-size.")
        first, *others = (open_model(path, self.corpus.source_lang) for path in self._given)
        codecs = self.experiment.limits.for_model(first)
        lang = self.corpus.source_lang
        for verb, side in zip(("reads", "writes"), codecs, strict=True):
            if self.settings.teacher and is_other_language(side.lang, lang):
                self._other_language = f"The teacher {first.path} {verb} {side.lang}, not {lang}."
                logger.warning("%s", self._other_language)
        for start in others:
            for index, side in enumerate(start.text_codecs()):
                name = f"The dictionary of {start.path}"
                if mismatch := first.dictionary_mismatch(index, side.vocabulary, name):
                    raise UserError(f"{mismatch}. Give two models with the same vocabulary.")
            if start.width != first.width:
                raise UserError(
                    f"The teacher {first.path} has width {first.width}, and {start.path} has "
                    f"width {start.width}. Give two models of the same width."
                )
        return codecs
