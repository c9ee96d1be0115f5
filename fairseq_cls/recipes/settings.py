"""What the user chose for a run. None leaves a setting to its default."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fairseq_cls.corpus.parallel import ParallelText
from fairseq_cls.recipes.presets import Preset


@dataclass(frozen=True)
class Translating:
    parallel: ParallelText | None = None
    translator: str | None = None
    """A checkpoint, a model folder, or a Hugging Face name or folder."""
    prefix: str | None = None
    translations: Mapping[int, str] | None = None
    """The user's own, by the line of the training file."""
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
    triples: int | None = None
    kd_weight: float | None = None
    start_from: str | None = None
    """A checkpoint, a model folder or "scratch"."""
    translating: Translating = Translating()
    relaying: Relaying = Relaying()
