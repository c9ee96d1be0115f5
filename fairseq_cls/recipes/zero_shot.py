"""The steps of the zero-shot recipes, which share one teacher and one back-translation."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import Splits
from fairseq_cls.criterions.gen_attn_teach import GenAttnTeachConfig
from fairseq_cls.data.codec import Codec
from fairseq_cls.errors import UserError, check_range
from fairseq_cls.recipes.methods import CROSS_ENTROPY
from fairseq_cls.runs.steps import Pending, fingerprint_rows
from fairseq_cls.runs.system import System
from fairseq_cls.stages import preparation
from fairseq_cls.stages import translator as translators
from fairseq_cls.stages.align import AlignedData
from fairseq_cls.stages.experiment import Experiment, from_step
from fairseq_cls.stages.overrides import take_count
from fairseq_cls.stages.translate import PseudoSources
from fairseq_cls.store.opening import open_model
from fairseq_cls.store.pipeline import TRANSLATOR
from fairseq_cls.tasks.first_weights import SCRATCH
from fairseq_cls.text.languages import is_other_language
from fairseq_cls.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

_TEACHER = "target-teacher"


@dataclass(frozen=True)
class _Student(System):
    pseudo_sources: PseudoSources
    relay: dict[str, Any] | None
    """The steps and settings that a picture of the relay needs."""

    def rows(self, split: str) -> Rows:
        made = self.pseudo_sources
        return made.rows(split) if split in made.splits else self.splits[split]

    def details(self) -> dict[str, Any]:
        return {"back_translation": self.pseudo_sources.report(), "relay": self.relay}

    def publish_extras(self, folder: Path) -> None:
        if (translator := self.pseudo_sources.translator).tested:
            (folder / TRANSLATOR).mkdir()
            translator.load().save(folder / TRANSLATOR)


class ZeroShot:
    """Plans steps on request. Bad input is refused here, before any step has run."""

    def __init__(
        self, experiment: Experiment, inputs: Inputs, *, whole_documents: bool = False
    ) -> None:
        """`whole_documents` also translates the sentences that truncation will remove."""
        self._inputs, self._whole_documents = inputs, whole_documents
        self.experiment, self.settings = experiment, experiment.settings
        self.corpus = inputs.monolingual
        if self.settings.start_from not in (None, SCRATCH):
            raise UserError(
                "Zero-shot models each have other vocabularies, so no one model can start them "
                "all. Leave out --start-from; give an existing summarizer as --teacher."
            )
        teacher, lang = self.settings.teacher, self.corpus.target_lang
        self._given = open_model(teacher, lang) if teacher else None
        if self._given:
            self._check_teacher()
        columns = self.corpus.document, self.corpus.summary
        experiment.check_text(dict(zip(columns, self.corpus.training_text(), strict=True)))

    def teacher(self) -> System:
        """The target-language summarizer."""
        corpus = self.corpus
        return System(self._teacher, corpus.document, corpus.summary, corpus.teacher_splits())

    def student(
        self,
        name: str,
        flags: Sequence[object],
        *,
        taught: bool,
        relay: Mapping[str, Any] | None = None,
    ) -> System:
        """A model from scratch, on back-translated documents. `relay` holds more flags."""
        corpus, splits, relay = self.corpus, self.corpus.student_splits(), relay or {}
        data = self.student_data(dense=relay.get("relay") == "dense")
        if taught:
            flags = [*flags, "--start-from", SCRATCH, "--teacher", from_step(self._teacher)]
            flags += [word for option, value in relay.items() for word in (f"--{option}", value)]
        model = self.train_student(name, data, splits, flags)
        steps = {"data": data.name, "teacher": self._teacher.name, **relay} if taught else None
        return _Student(model, corpus.source, corpus.summary, splits, self.pseudo_sources, steps)

    def relay_student(self, name: str, teach: str) -> System:
        flags = ["--criterion", "gen_attn_teach", "--teach", teach]
        return self.student(name, flags, taught=True, relay=self._relay_settings(name))

    def train_student(self, name: str, data: Path, splits: Splits, flags: Sequence[object]) -> Path:
        experiment, schedule = self.experiment, self.settings.preset.zero_shot_student
        flags = [*experiment.architecture, "--share-decoder-input-output-embed", *flags]
        return experiment.train(name, "student", data, splits, schedule, flags)

    def teacher_data(self, names: Sequence[str] = ("train", "valid")) -> Path:
        splits = {split: self.corpus.teacher_splits()[split] for split in names}
        roles = {"document": self.corpus.document, "summary": self.corpus.summary}
        codecs, text = self.teacher_sides, fingerprint_rows(splits, *roles.values())
        lang, rows = self.corpus.target_lang, len(splits["train"])
        return self.experiment.plan.add(
            "target-teacher-data",
            f"Prepare the {lang} teacher's data: {rows:,} training rows",
            {"codecs": codecs.identity, "roles": roles, "text": text},
            lambda folder: preparation.write_data_folder(folder, splits, roles, codecs.load()),
            early=True,
            revision=self.experiment.spelling_revision,
        )

    def student_data(self, *, dense: bool, names: Sequence[str] = ("train", "valid")) -> Path:
        source = self.corpus.source
        known = self.corpus.source_valid
        self.experiment.check_text({source: known.texts(source) if known else []})
        data = AlignedData(self.experiment, self.corpus, self.pseudo_sources, self.teacher_sides)
        return data.plan(names, dense=dense)

    @cached_property
    def pseudo_sources(self) -> PseudoSources:
        experiment, corpus, codecs = self.experiment, self.corpus, self.teacher_sides
        # Both then cut a document alike. A backbone's vocabulary is too large for a translator.
        reads = None if experiment.has_fixed_vocabulary else self._vocabulary
        languages = corpus.target_lang, corpus.source_lang
        translator = translators.plan_translator(experiment, self._inputs, *languages, reads)
        if corpus.validates_on_back_translations:
            logger.info(
                "There are no validation rows with %s and %s, so students are validated on "
                "back-translated documents.",
                *(corpus.source, corpus.summary),
            )
        reader = (
            None if self._whole_documents else Pending(codecs.identity, lambda: codecs.load()[0])
        )
        return PseudoSources(experiment.plan, corpus, translator, self._inputs.translations, reader)

    @cached_property
    def teacher_sides(self) -> Pending[tuple[Codec, Codec]]:
        preset, limits = self.settings.preset, self.experiment.limits

        def load() -> tuple[Codec, Codec]:
            if self._given:
                return limits.for_model(self._given)
            return self.experiment.codecs(self._vocabulary.load())

        identity = {
            "vocabulary": self._vocabulary.identity,
            "limits": asdict(limits),
            "preset_limits": [preset.max_source_length, preset.max_target_length],
        }
        return Pending(identity, load)

    @cached_property
    def _teacher(self) -> Path:
        experiment = self.experiment
        if self._given:
            return experiment.imported(self._given.path, self.corpus.target_lang)
        schedule, splits = self.settings.preset.teacher, self.corpus.teacher_splits()
        data, flags = self.teacher_data(), [*CROSS_ENTROPY, *experiment.architecture]
        return experiment.train(_TEACHER, "teacher", data, splits, schedule, flags)

    @cached_property
    def _vocabulary(self) -> Pending[Vocabulary]:
        """The target language's."""
        if given := self._given:
            return Pending(self._teacher.name, lambda: given.text_codecs()[0].vocabulary)
        corpus = self.corpus
        return self.experiment.summarizer_vocabulary(corpus.training_text(), corpus.target_lang)

    def _relay_settings(self, name: str) -> dict[str, Any]:
        """By the criterion's flag."""
        given, default = self.settings.relaying, GenAttnTeachConfig
        weight = given.generation_weight
        settings: dict[str, Any] = {
            "generation-weight": default.generation_weight if weight is None else weight,
            "relay": "dense" if given.dense else "top",
            "relay-k": given.k or default.relay_k,
            **({"attention-layer": given.layer} if given.layer else {}),
        }
        # The data and the picture depend on these, so they must follow --set too.
        changes = self.experiment.overrides.for_step("all", "student", name)
        if "relay" in changes:
            settings["relay"] = changes["relay"]
        for flag in ("relay-k", "attention-layer"):
            if count := take_count(changes, flag, None):
                settings[flag] = count
        if layer := settings.get("attention-layer"):
            depth = self.experiment.decoder_depth
            teacher = (
                self._given.network["decoder_layers"] if self._given else depth(_TEACHER, "teacher")
            )
            check_range("--attention-layer", layer, 1, min(teacher, depth(name, "student")))
        return settings

    def _check_teacher(self) -> None:
        reads, writes = (side.lang for side in self.teacher_sides.load())
        if any(is_other_language(lang, self.corpus.target_lang) for lang in (reads, writes)):
            raise UserError(
                f"The teacher {self.settings.teacher} reads {reads} and writes {writes}. "
                f"Zero-shot recipes need one that reads and writes {self.corpus.target_lang}."
            )
