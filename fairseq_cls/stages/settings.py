"""What the user chose for a run. None leaves a setting to its default."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_cls.recipes.presets import Preset


@dataclass(frozen=True)
class Translating:
    translators: Mapping[str, str] = field(default_factory=dict)
    """Checkpoints, model folders, or Hugging Face names or folders."""
    prefixes: Mapping[str, str] = field(default_factory=dict)
    """Both are by the language that the translator reads."""
    beam: int | None = None


@dataclass(frozen=True)
class Relaying:
    dense: bool = False
    generation_weight: float | None = None
    k: int | None = None
    layer: int | None = None


@dataclass(frozen=True)
class Settings:
    preset: Preset
    max_source_length: int | None
    max_target_length: int | None
    vocab_size: int | None
    seed: int
    max_update: int | None
    teacher: Path | None
    backbone: str | None
    engine: str | None
    triples: int | None = None
    kd_weight: float | None = None
    kd_distance: str | None = None
    start_from: str | None = None
    """A checkpoint, a model folder or "scratch"."""
    translating: Translating = Translating()
    relaying: Relaying = Relaying()
    overrides: Mapping[str, str] = field(default_factory=dict)
    """By STEP.flag."""
    plugin: Path | None = None
    summarizer: str | None = None
    """For the pipelines: a checkpoint, a model folder, or a Hugging Face name or folder."""
    summarizer_prefix: str | None = None
    processes: int = 1
    precision: str | None = None
    """fairseq's flag: "fp16", "bf16" or "amp"."""

    @property
    def paths(self) -> list[Path]:
        """Of the user's models and files. A Hugging Face name is none."""
        models = (self.teacher, self.backbone, self.start_from, self.summarizer, self.plugin)
        files = (value for value in self.overrides.values() if os.path.isfile(value))  # noqa: PTH113
        names = (*models, *self.translating.translators.values(), *files)
        return [Path(name) for name in names if name and os.path.exists(name)]  # noqa: PTH110
