"""The steps that recipes share: vocabulary, data, teacher and students."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from fairseq_cls.corpus.splits import Corpus, Splits
from fairseq_cls.data.side import Side
from fairseq_cls.errors import UserError
from fairseq_cls.inference.export import export_model
from fairseq_cls.models.checkpoint import read_model
from fairseq_cls.models.teacher_student import MODEL_NAME
from fairseq_cls.recipes import preparation, training
from fairseq_cls.recipes.preparation import Limits
from fairseq_cls.recipes.presets import Preset, Schedule
from fairseq_cls.recipes.steps import Plan, fingerprint, fingerprint_files
from fairseq_cls.tasks.first_weights import SCRATCH
from fairseq_cls.text.vocabulary import Vocabulary, learn_vocabulary

logger = logging.getLogger(__name__)

CROSS_ENTROPY = ("--criterion", "label_smoothed_cross_entropy")
_TOKENIZER = "sentencepiece.model"


@dataclass(frozen=True)
class Settings:
    preset: Preset
    limits: Limits
    vocab_size: int | None
    triples: int | None
    seed: int
    max_update: int | None
    kd_weight: float | None
    teacher: Path | None
    start_from: str | None
    """A checkpoint, a model folder or "scratch"."""


@dataclass(frozen=True)
class System:
    """A model that a recipe has planned, and what to judge it on."""

    model: Path
    summary_column: str
    splits: Splits


class Experiment:
    """Plans steps on request. Bad input is refused here, before any step has run."""

    def __init__(self, plan: Plan, corpus: Corpus, settings: Settings) -> None:
        self.plan, self.corpus, self.settings = plan, corpus, settings
        start = settings.start_from
        self._start = Path(start) if start and start != SCRATCH else None
        self._given = [path for path in (settings.teacher, self._start) if path]
        self._given_sides = self._check_given_models() if self._given else None

    @cached_property
    def teacher(self) -> Path:
        """The model folder of the monolingual teacher."""
        if self.settings.teacher:
            return self._imported(self.settings.teacher)
        splits = self.corpus.splits(self.corpus.source_summary)
        data = self._data("teacher", splits, preparation.teacher_roles(self.corpus))
        flags = [*CROSS_ENTROPY, *self._start_flags]
        return self._train(
            "teacher", data, len(splits["train"]), self.settings.preset.teacher, flags
        )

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
            flags += ["--teacher", _from_step(self.teacher)]
        model = self._train(name, data, len(splits["train"]), settings.preset.student, flags)
        return System(model, corpus.target_summary, splits)

    @cached_property
    def _start_flags(self) -> list[object]:
        start = _from_step(self._imported(self._start)) if self._start else self.settings.start_from
        arch = MODEL_NAME if self._given else self.settings.preset.arch
        return ["--arch", arch, *(["--start-from", start] if start else [])]

    @cached_property
    def _vocabulary(self) -> Path:
        """The folder whose vocabulary every model of the run shares."""
        if self._given:
            return self._imported(self._given[0])
        text = self.corpus.training_text()
        size = self.settings.vocab_size or self.settings.preset.vocab_size

        def build(folder: Path) -> None:
            model = learn_vocabulary(text, size).sentencepiece_model
            assert model is not None
            (folder / _TOKENIZER).write_bytes(model)

        settings = {"size": size, "text": [fingerprint(column) for column in text]}
        return self.plan.add("vocabulary", "Learn the vocabulary", settings, build, early=True)

    def _data(self, name: str, splits: Splits, roles: Mapping[str, str]) -> Path:
        # Test text is read by the finished model alone, so changing it retrains nothing.
        used = {split: splits[split] for split in ("train", "valid")}
        vocabulary, preset, limits = self._vocabulary, self.settings.preset, self.settings.limits

        def build(folder: Path) -> None:
            sides = self._given_sides or limits.for_vocabulary(
                Vocabulary.from_sentencepiece((vocabulary / _TOKENIZER).read_bytes()), preset
            )
            preparation.write_data_folder(folder, used, roles, sides)

        settings = {
            "vocabulary": vocabulary.name,
            "roles": roles,
            "limits": asdict(limits),
            "preset_limits": [preset.max_source_length, preset.max_target_length],
            "text": {
                split: fingerprint(row.cells[column] for row in rows for column in roles.values())
                for split, rows in used.items()
            },
        }
        title = f"Prepare the {name}'s data: {len(used['train']):,} training rows"
        return self.plan.add(f"{name}-data", title, settings, build, early=True)

    def _train(
        self, name: str, data: Path, rows: int, schedule: Schedule, flags: Sequence[object]
    ) -> Path:
        batch_size, seed = self.settings.preset.batch_size, self.settings.seed
        updates = training.count_updates(schedule, rows, batch_size, self.settings.max_update)
        schedule_flags = training.schedule_flags(schedule, updates, batch_size, seed)
        arguments = [str(word) for word in (_from_step(data), *flags, *schedule_flags)]
        trained = self.plan.add(
            name,
            f"Train {name}: {updates:,} updates",
            {"fairseq-train": arguments},
            lambda folder: training.train(folder, arguments, updates),
            resumes=True,
        )
        return self.plan.add(
            f"{name}-model",
            f"Export {name}",
            {"checkpoint": trained.name},
            lambda folder: export_model(trained / training.BEST_CHECKPOINT, folder),
        )

    def _imported(self, path: Path) -> Path:
        """A copy of the user's model inside the run, which then depends on no outside path."""
        return self.plan.add(
            "given-model",
            f"Copy {path}",
            {"files": fingerprint_files(path)},
            lambda folder: export_model(path, folder),
            early=True,
        )

    def _check_given_models(self) -> tuple[Side, Side]:
        if self.settings.vocab_size:
            raise UserError(f"The vocabulary is that of {self._given[0]}. Leave out --vocab-size.")
        first, *others = map(read_model, self._given)
        sides = self.settings.limits.for_model(first)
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


def _from_step(folder: Path) -> Path:
    """The path from one step's folder to another's, which survives a move of the run."""
    return Path("..", folder.name)
