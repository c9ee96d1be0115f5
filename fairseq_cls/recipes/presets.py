"""Model sizes and training schedules that go together."""

from dataclasses import replace

from fairseq_cls.defaults import AUTO
from fairseq_cls.scoring.scorer import MULTILINGUAL_BERT
from fairseq_cls.stages.settings import Preset, Schedule

# Neither paper says how long it trains, so these runs stop when validation ROUGE does not rise.
_UNTIL_NO_GAIN = {
    "all.lr-scheduler": "inverse_sqrt",
    "all.weight-decay": "0",
    "all.save-interval-updates": "2000",
    "all.validate-interval-updates": "2000",
    "all.patience": "10",
}
_NGUYEN_LUU = Schedule(epochs=None, updates=400_000, lr=1.26e-3, dropout=0.1)
_DUAN = Schedule(epochs=None, updates=400_000, lr=5e-4, dropout=0.3)
# Over a pretrained encoder, more passes than these overfit.
_BRIEF = Schedule(5, 100_000, lr=2e-3, dropout=0.3, validations=3, fewest_updates=100)

PRESETS = {
    # recipes/auto.py fits it to the run. Its `arch` is that of translators.
    AUTO: Preset(
        arch="teacher_student_tiny",
        backbone=AUTO,
        vocab_size=8000,
        max_source_length=512,
        max_target_length=512,
        batch_size=32,
        teacher=replace(_BRIEF, epochs=3, validations=2, is_preparatory=True),
        student=_BRIEF,
        zero_shot_student=_BRIEF,
        translator=Schedule(20, 10_000, 3e-3, 0.0, validations=2, is_preparatory=True),
        translation_beam=1,
        is_auto=True,
    ),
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
    "nguyen-luu": Preset(
        arch="teacher_student_bert",
        backbone=MULTILINGUAL_BERT,
        vocab_size=32_000,
        max_source_length=512,
        max_target_length=512,
        batch_size=None,
        teacher=_NGUYEN_LUU,
        student=_NGUYEN_LUU,
        zero_shot_student=_NGUYEN_LUU,
        translator=_DUAN,
        translation_beam=5,
        overrides={
            **_UNTIL_NO_GAIN,
            "all.encoder-lr": "1.26e-5",
            "all.warmup-updates": "25000",
            "all.max-tokens": "8192",
            "all.update-freq": "5",
            "translator.warmup-updates": "4000",
            "sinkhorn.kd-scale": "summary",
            "decoding.beam": "5",
            "decoding.min-length": "15",
            "decoding.length-penalty": "0.6",
            "decoding.gnmt-penalty": "true",
        },
    ),
    "duan": Preset(
        arch="transformer",
        vocab_size=32_000,
        max_source_length=256,
        max_target_length=64,
        batch_size=None,
        teacher=_DUAN,
        student=_DUAN,
        zero_shot_student=_DUAN,
        translator=_DUAN,
        translation_beam=12,
        overrides={
            **_UNTIL_NO_GAIN,
            "all.warmup-updates": "4000",
            "all.max-tokens": "4500",
            "student.share-decoder-input-output-embed": "false",
            "decoding.beam": "12",
            "decoding.max-length": "50",
            "decoding.no-repeat-ngram": "0",
        },
    ),
}
