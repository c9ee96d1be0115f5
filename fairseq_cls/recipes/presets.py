"""Model sizes and training schedules that go together."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """Training stops after `epochs` passes or `updates` updates, whichever comes first."""

    epochs: int
    updates: int
    lr: float
    dropout: float


@dataclass(frozen=True)
class Preset:
    arch: str
    vocab_size: int
    max_source_length: int
    max_target_length: int
    batch_size: int
    teacher: Schedule
    student: Schedule
    zero_shot_student: Schedule
    """It starts from scratch, and so needs longer."""
    translator: Schedule
    translation_beam: int


PRESETS = {
    "tiny": Preset(
        arch="teacher_student_tiny",
        vocab_size=4000,
        max_source_length=64,
        max_target_length=64,
        batch_size=32,
        teacher=Schedule(epochs=20, updates=8000, lr=3e-3, dropout=0.1),
        student=Schedule(epochs=20, updates=2000, lr=2e-3, dropout=0.1),
        zero_shot_student=Schedule(epochs=20, updates=3000, lr=3e-3, dropout=0.1),
        translator=Schedule(epochs=20, updates=3000, lr=3e-3, dropout=0.0),
        translation_beam=1,
    ),
    "small": Preset(
        arch="teacher_student_small",
        vocab_size=8000,
        max_source_length=256,
        max_target_length=128,
        batch_size=64,
        teacher=Schedule(epochs=30, updates=30_000, lr=1e-3, dropout=0.2),
        student=Schedule(epochs=30, updates=20_000, lr=1e-3, dropout=0.2),
        zero_shot_student=Schedule(epochs=30, updates=30_000, lr=1e-3, dropout=0.2),
        translator=Schedule(epochs=30, updates=30_000, lr=1e-3, dropout=0.1),
        translation_beam=4,
    ),
    "base": Preset(
        arch="teacher_student_base",
        vocab_size=32_000,
        max_source_length=512,
        max_target_length=256,
        batch_size=64,
        teacher=Schedule(epochs=30, updates=200_000, lr=5e-4, dropout=0.3),
        student=Schedule(epochs=30, updates=100_000, lr=5e-4, dropout=0.3),
        zero_shot_student=Schedule(epochs=30, updates=200_000, lr=5e-4, dropout=0.3),
        translator=Schedule(epochs=30, updates=200_000, lr=5e-4, dropout=0.1),
        translation_beam=4,
    ),
}
