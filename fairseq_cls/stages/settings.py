"""What the user chose for a run, and the preset that fills in the rest."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from fairseq_cls.defaults import GENERATION_WEIGHT, KD_WEIGHT, PRETRAINED_LIMITS, SCRATCH
from fairseq_cls.runs.machine import Machine


@dataclass(frozen=True)
class Schedule:
    """Training stops after `epochs` passes or `updates` updates, whichever comes first."""

    epochs: int | None
    updates: int
    lr: float
    dropout: float
    batch_size: int | None = None
    """In the place of the preset's."""
    validations: int = 6
    fewest_updates: int = 300
    """A few rows need more passes."""
    is_preparatory: bool = False
    """Whether its model only starts or teaches another."""


@dataclass(frozen=True)
class Preset:
    arch: str
    vocab_size: int
    max_source_length: int
    max_target_length: int
    batch_size: int | None
    """None if `overrides` sizes batches in tokens."""
    teacher: Schedule
    student: Schedule
    zero_shot_student: Schedule
    """It starts from scratch, and so needs longer."""
    translator: Schedule
    translation_beam: int
    backbone: str | None = None
    overrides: Mapping[str, str] = field(default_factory=dict)
    """As those of --set."""
    translator_batch_size: int | None = None
    is_auto: bool = False
    """Whether its summarizers copy and select sentences, and its schedules follow a budget."""
    r_drop: bool = False
    """Whether `combined` has that term in its last stage."""
    rereads_pairs: bool = True
    """Whether it has a stage within the target language also if all those rows are pairs."""
    rereads_sources: bool = True
    """The same, within the source language."""
    tuned_layers: int = 0
    """Of a pretrained encoder under a decoder that copies. They follow its frozen ones."""
    translation_updates: int | None = None
    """The most that `combined` gives to parallel text."""
    fine_tuning_lr: float | None = None
    """In the place of the usual one for the backbone's family."""
    pipelines: Sequence[tuple[str, str | None]] = ()
    """`combined` also builds the first, from that summarizer and that translator or the user's."""

    def batch_of(self, group: str) -> int | None:
        if self.batch_size and group == "translator":  # sentences are shorter than documents
            return self.translator_batch_size or 2 * self.batch_size
        return self.batch_size

    def for_fine_tuning(self, lr: float) -> "Preset":
        """For summarizers that are pretrained throughout. Translators stay as they are."""
        schedule = Schedule(epochs=3, updates=100_000, lr=lr, dropout=0.1)
        if self.is_auto:
            schedule = replace(schedule, validations=2, fewest_updates=100)
        least = (0, 0) if self.is_auto else PRETRAINED_LIMITS
        return replace(
            self,
            max_source_length=max(self.max_source_length, least[0]),
            max_target_length=max(self.max_target_length, least[1]),
            batch_size=self.batch_size and 16,
            translator_batch_size=self.batch_of("translator"),
            teacher=schedule,
            student=schedule,
            zero_shot_student=schedule,
        )

    def for_going_on(self) -> "Preset":
        """A model that has been trained forgets what it knew at the rate of a new one."""
        student, teacher = (replace(each, lr=each.lr / 4) for each in (self.student, self.teacher))
        return replace(self, student=student, teacher=teacher)


@dataclass(frozen=True)
class Translating:
    translators: Mapping[str, str] = field(default_factory=dict)
    """Checkpoints, model folders, or Hugging Face names or folders."""
    prefixes: Mapping[str, str] = field(default_factory=dict)
    """Both are by the language that the translator reads."""
    beam: int | None = None

    def is_meant_for(self, reads: str, writes: str) -> bool:
        """One that names no direction may be meant for the other."""
        return self.translators.get(reads) not in (None, self.translators.get(writes))


class OutsideTeacher(NamedTuple):
    model: str
    """Whatever `summarize` takes."""
    sentences: int | None
    keeps_flagged: bool


@dataclass(frozen=True)
class Settings:
    """None leaves a setting to its default."""

    preset: Preset
    max_source_length: int | None
    max_target_length: int | None
    vocab_size: int | None
    seed: int
    teacher: Path | None
    backbone: str | None
    max_update: int | None = None
    engine: str | None = None
    triples: int | None = None
    kd_weight: float = KD_WEIGHT
    generation_weight: float = GENERATION_WEIGHT
    term_flags: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """By a term's name: flags of fairseq-train, for the stages that have that term."""
    start_from: str | None = None
    """A model, or `SCRATCH`."""
    translating: Translating = Translating()
    overrides: Mapping[str, str] = field(default_factory=dict)
    """By STEP.flag."""
    plugin: Path | None = None
    summarizer: str | None = None
    """For the pipelines: a checkpoint, a model folder, or a Hugging Face name or folder."""
    summarizer_prefix: str | None = None
    taught_by: OutsideTeacher | None = None
    lora_rank: int | None = None
    processes: int = 1
    precision: str | None = None
    """A flag of fairseq-train: "fp16", "bf16", "amp" or "fp32"."""
    minutes: float | None = None
    machine: Machine | None = None
    effort: float = 1.0
    """These three are for the preset auto. See `Budget`."""
    wanted_minutes: int | None = None
    """What its plan would need, if that had to be cut."""
    fallback: "Settings | None" = None
    """With a lighter backbone, for a run that has too little time or too few rows for its own."""

    @property
    def start(self) -> Path | None:
        """The model of --start-from."""
        return Path(self.start_from) if self.start_from and self.start_from != SCRATCH else None

    @property
    def paths(self) -> list[Path]:
        """Of the user's models and files. A Hugging Face name is none."""
        models = (self.teacher, self.backbone, self.start_from, self.summarizer, self.plugin)
        files = (value for value in self.overrides.values() if os.path.isfile(value))  # noqa: PTH113
        names = (
            *models,
            self.taught_by and self.taught_by.model,
            *self.translating.translators.values(),
            *files,
        )
        return [Path(name) for name in names if name and os.path.exists(name)]  # noqa: PTH110


class Variant(NamedTuple):
    """One combination of a sweep."""

    values: Mapping[str, str]
    """Of the swept settings, as the user wrote them."""
    settings: Settings
