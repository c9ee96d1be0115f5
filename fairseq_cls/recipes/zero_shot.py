"""The steps of the zero-shot recipes, which share one teacher and one back-translation."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.monolingual import MonolingualCorpus
from fairseq_cls.corpus.table import Row
from fairseq_cls.criterions.gen_attn_teach import GenAttnTeachConfig
from fairseq_cls.data.side import Side
from fairseq_cls.errors import UserError, check_range
from fairseq_cls.models.checkpoint import read_model
from fairseq_cls.models.teacher_student import architecture_settings
from fairseq_cls.recipes import preparation, translators
from fairseq_cls.recipes.aligned_data import AlignedData
from fairseq_cls.recipes.experiment import Experiment, System, from_step, read_vocabulary
from fairseq_cls.recipes.methods import CROSS_ENTROPY
from fairseq_cls.recipes.pseudo_sources import PseudoSources
from fairseq_cls.recipes.steps import Awaited, fingerprint_rows
from fairseq_cls.tasks.first_weights import SCRATCH

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Student(System):
    pseudo_sources: PseudoSources
    relay: dict[str, Any] | None
    """The steps and settings that a picture of the relay needs."""

    def rows(self, split: str) -> Sequence[Row]:
        made = self.pseudo_sources
        return made.rows(split) if split in made.splits else self.splits[split]

    def details(self) -> dict[str, Any]:
        return {"back_translation": self.pseudo_sources.report(), "relay": self.relay}


class ZeroShot:
    """Plans steps on request. Bad input is refused here, before any step has run."""

    def __init__(
        self, experiment: Experiment, corpus: MonolingualCorpus, *, whole_documents: bool = False
    ) -> None:
        """`whole_documents` also translates the sentences that truncation will remove."""
        self._whole_documents = whole_documents
        self.experiment, self.corpus, self.settings = experiment, corpus, experiment.settings
        if self.settings.start_from not in (None, SCRATCH):
            raise UserError(
                "Zero-shot models each have other vocabularies, so no one model can start them "
                "all. Leave out --start-from; give an existing summarizer as --teacher."
            )
        self._given = read_model(self.settings.teacher) if self.settings.teacher else None
        if self._given:
            self._check_teacher()

    def teacher(self) -> System:
        """The target-language summarizer."""
        corpus = self.corpus
        return System(self._teacher, corpus.document, corpus.summary, corpus.teacher_splits())

    def student(self, name: str, teach: str | None) -> System:
        """A cross-lingual model from scratch. `teach` is the criterion's option, if any."""
        corpus, preset = self.corpus, self.settings.preset
        relay = self._relay_settings() if teach in ("attention", "both") else {}
        data = self.student_data(dense=relay.get("relay") == "dense")
        flags: list[object] = ["--arch", preset.arch, "--share-decoder-input-output-embed"]
        if teach:
            flags += ["--criterion", "gen_attn_teach", "--teach", teach, "--start-from", SCRATCH]
            flags += ["--teacher", from_step(self._teacher)]
            flags += [word for option, value in relay.items() for word in (f"--{option}", value)]
        else:
            flags += CROSS_ENTROPY
        splits = corpus.student_splits()
        model = self.experiment.train(name, data, splits, preset.zero_shot_student, flags)
        steps = {"data": data.name, "teacher": self._teacher.name, **relay} if teach else None
        return _Student(model, corpus.source, corpus.summary, splits, self.pseudo_sources, steps)

    def teacher_data(self, names: Sequence[str] = ("train", "valid")) -> Path:
        splits = {split: self.corpus.teacher_splits()[split] for split in names}
        roles = {"document": self.corpus.document, "summary": self.corpus.summary}
        sides, text = self._teacher_sides, fingerprint_rows(splits, *roles.values())
        lang, rows = self.corpus.target_lang, len(splits["train"])
        return self.experiment.plan.add(
            "target-teacher-data",
            f"Prepare the {lang} teacher's data: {rows:,} training rows",
            {"sides": sides.identity, "roles": roles, "text": text},
            lambda folder: preparation.write_data_folder(folder, splits, roles, sides.load()),
            early=True,
        )

    def student_data(self, *, dense: bool, names: Sequence[str] = ("train", "valid")) -> Path:
        data = AlignedData(self.experiment, self.corpus, self.pseudo_sources, self._teacher_sides)
        return data.plan(names, dense=dense)

    @cached_property
    def pseudo_sources(self) -> PseudoSources:
        corpus, options, sides = self.corpus, self.settings.translating, self._teacher_sides
        languages = corpus.target_lang, corpus.source_lang
        beam = options.beam or self.settings.preset.translation_beam
        if options.parallel:
            reads = Awaited(self._vocabulary.name, lambda: sides.load()[0].vocabulary)
            translator = translators.trained_translator(
                self.experiment, options.parallel, languages, reads, beam
            )
        else:
            translator = translators.given_translator(self.experiment, *languages)
        if corpus.validates_on_back_translations:
            logger.info(
                "There are no validation rows with %s and %s, so students are validated on "
                "back-translated documents.",
                *(corpus.source, corpus.summary),
            )
        reader = None if self._whole_documents else Awaited(sides.identity, lambda: sides.load()[0])
        plan = self.experiment.plan
        return PseudoSources(plan, corpus, translator, beam, options.translations, reader)

    @cached_property
    def _teacher(self) -> Path:
        if self._given:
            return self._vocabulary
        preset, splits = self.settings.preset, self.corpus.teacher_splits()
        flags = [*CROSS_ENTROPY, "--arch", preset.arch]
        data = self.teacher_data()
        return self.experiment.train("target-teacher", data, splits, preset.teacher, flags)

    @cached_property
    def _vocabulary(self) -> Path:
        """The step that holds the target language's."""
        if self._given:
            return self.experiment.imported(self._given.path)
        return self.experiment.vocabulary(self.corpus.training_text(), self.corpus.target_lang)

    @cached_property
    def _teacher_sides(self) -> Awaited[tuple[Side, Side]]:
        preset, limits = self.settings.preset, self.experiment.limits

        def load() -> tuple[Side, Side]:
            if self._given:
                return limits.for_model(self._given)
            return limits.for_vocabulary(read_vocabulary(self._vocabulary), preset)

        identity = {
            "vocabulary": self._vocabulary.name,
            "limits": asdict(limits),
            "preset_limits": [preset.max_source_length, preset.max_target_length],
        }
        return Awaited(identity, load)

    def _relay_settings(self) -> dict[str, Any]:
        """By the criterion's flag."""
        given, default = self.settings.relaying, GenAttnTeachConfig
        weight = given.generation_weight
        settings = {
            "generation-weight": default.generation_weight if weight is None else weight,
            "relay": "dense" if given.dense else "top",
            "relay-k": given.k or default.relay_k,
        }
        if given.layer is None:
            return settings
        student = architecture_settings(self.settings.preset.arch)
        teacher = self._given.network if self._given else student
        depth = min(student["decoder_layers"], teacher["decoder_layers"])
        check_range("--attention-layer", given.layer, 1, depth)
        return {**settings, "attention-layer": given.layer}

    def _check_teacher(self) -> None:
        reads, writes = (side.lang for side in self._teacher_sides.load())
        if self.corpus.source_lang in (reads, writes):
            raise UserError(
                f"The teacher {self.settings.teacher} reads {reads} and writes {writes}. "
                f"Zero-shot recipes need one that reads and writes {self.corpus.target_lang}."
            )
