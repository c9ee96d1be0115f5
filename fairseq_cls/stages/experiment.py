"""One set of settings, with the user's models opened. Every stage is planned within one."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.data.codec import Codec
from fairseq_cls.defaults import MINUTES, SCRATCH
from fairseq_cls.errors import UserError
from fairseq_cls.inference.decoders.opening import check_engine
from fairseq_cls.inference.summarizer import Summarizer
from fairseq_cls.models.copying.kind import Copying
from fairseq_cls.models.kind import Backbone, NetworkKind
from fairseq_cls.models.kinds import kind_of, open_backbone
from fairseq_cls.models.pretrained_encoder import EncoderBackbone
from fairseq_cls.models.teacher_student import COPYING, MODEL_NAME, POSITIONS, architecture_settings
from fairseq_cls.runs.steps import Pending, Steps, from_step
from fairseq_cls.stages.budget import Budget
from fairseq_cls.stages.copies import copy_backbone, copy_model
from fairseq_cls.stages.overrides import Overrides
from fairseq_cls.stages.settings import Settings
from fairseq_cls.store.card import base_models_of
from fairseq_cls.store.folder import is_fairseq_model
from fairseq_cls.store.opening import open_model
from fairseq_cls.store.trained import TrainedModel
from fairseq_cls.text.columns import Column
from fairseq_cls.text.vocabulary import Vocabulary

Codecs = tuple[Codec, Codec]
"""Of a document, and of a summary."""
Opener = Callable[[str, str | None], Backbone]
_Shared = TypeVar("_Shared")
_LORA_GAIN, _MOST_LORA_LR = 10, 1e-3


class Experiment:
    def __init__(
        self, steps: Steps, settings: Settings, inputs: Inputs, opener: Opener = open_backbone
    ) -> None:
        check_engine(settings.engine)
        self._given_settings, self._opener, self.is_translator = settings, opener, False
        if settings.start and not (settings.teacher or is_fairseq_model(str(settings.start_from))):
            settings = replace(settings, backbone=settings.start_from, start_from=SCRATCH)
        prefix = settings.summarizer_prefix
        self.backbone = opener(settings.backbone, prefix) if settings.backbone else None
        self.backbones = [self.backbone] if self.backbone else []
        """Its own, and those of `with_backbone`."""
        self.given = [open_model(path) for path in (settings.teacher, settings.start) if path]
        self.kind = kind_of({})
        """Of a new summarizer."""
        self.pretrained: tuple[object, Vocabulary] | None = None
        """The name and the vocabulary of the model that every summarizer is made from, if any."""
        if backbone := self.backbone:
            self.kind, self.pretrained = backbone.kind, (backbone.name, backbone.vocabulary)
        elif self.given and (model := self.given[0]).kind.is_complete:
            self.kind, self.pretrained = model.kind, (model.path, model.text_codecs()[0].vocabulary)
        if usual := self.kind.fine_tuning_lr:
            lr = settings.preset.fine_tuning_lr or usual
            lr = round(min(_LORA_GAIN * lr, _MOST_LORA_LR), 9) if settings.lora_rank else lr
            settings = replace(settings, preset=settings.preset.for_fine_tuning(lr))
        if settings.start and settings.preset.is_auto:
            settings = replace(settings, preset=settings.preset.for_going_on())
        if prefix is not None and not (settings.summarizer or (backbone and self.kind.is_complete)):
            raise UserError(
                "--summarizer-prefix is the prompt of a --summarizer, or of a pretrained "
                "encoder-decoder as --backbone. Give one, or neither."
            )
        self.steps, self.settings, self.preset = steps, settings, settings.preset
        self.limits = {"source": settings.max_source_length, "target": settings.max_target_length}
        self.vocab_size = settings.vocab_size or self.preset.vocab_size
        self.translation_beam = settings.translating.beam or self.preset.translation_beam
        self.overrides = Overrides(self.preset.overrides, settings.overrides)
        self.inputs, self.budget = inputs, None
        if self.preset.is_auto:
            self.budget = Budget(settings.minutes or MINUTES, settings.effort)
        self._shared: dict[Hashable, Any] = {}

    def with_backbone(
        self, name: str, prefix: str | None = None, *, is_translator: bool = False
    ) -> "Experiment":
        """For a second pretrained model, whose steps and time count as this one's."""
        settings = replace(self._given_settings, backbone=name, summarizer_prefix=prefix)
        settings = replace(settings, teacher=None, start_from=None, summarizer=None)
        if is_translator:  # it reads summaries
            settings = replace(settings, max_source_length=None)
        other = Experiment(self.steps, settings, self.inputs, self._opener)
        self.backbones += other.backbones
        other.backbones, other.overrides, other.budget = self.backbones, self.overrides, self.budget
        other.is_translator = is_translator
        return other

    def is_own_translator(self, group: str) -> bool:
        """Whether a model of that group is fairseq's Transformer, whatever the backbone."""
        return group == "translator" and not self.is_translator

    def once(self, key: Hashable, make: Callable[[], _Shared]) -> _Shared:
        """For what recipes share, and what takes time to plan or has something to say."""
        if key not in self._shared:
            self._shared[key] = make()
        shared: _Shared = self._shared[key]
        return shared

    @property
    def is_pretrained(self) -> bool:
        given = any(model.kind.backbones for model in self.given)
        return bool(given or self.pretrained or self.settings.summarizer)

    @property
    def base_models(self) -> list[str]:
        """Those that its summarizers start from, as the user named them or as their cards do."""
        given = (base_models_of(each.path) or [str(each.path)] for each in self.given)
        return [self.backbone.name] if self.backbone else [*{n: 0 for e in given for n in e}]

    @property
    def is_timed(self) -> bool:
        return bool(self.budget and self.budget.trainings)

    @property
    def is_small(self) -> bool:
        """Whether its networks are of the size that gains little from a second thread."""
        is_given = self.pretrained or self.given or self.preset.is_auto
        return self.preset.arch == f"{MODEL_NAME}_tiny" and not is_given

    @property
    def copies(self) -> bool:
        """Whether a new summarizer does, given one vocabulary for both languages."""
        return self.preset.is_auto and not (self.kind.is_complete or self.given)

    @cached_property
    def new_kind(self) -> NetworkKind:
        """That of a new summarizer, with its whole shape."""
        if not self.copies:
            shape = {} if self.kind.is_complete else architecture_settings(self.preset.arch)
            return kind_of({**shape, **self.kind.settings})
        shape = architecture_settings(COPYING, backbone=self.backbone, **self.kind.settings)
        if isinstance(self.backbone, EncoderBackbone):
            shape |= Copying(shape).over(self.backbone)
            shape["encoder_layers"] = self.preset.tuned_layers
        return Copying(shape)

    @property
    def summarizer_kind(self) -> NetworkKind:
        return self.given[0].kind if self.given else self.new_kind

    def architecture(self, has_one_vocabulary: bool) -> list[object]:
        """The flags of a new summarizer."""
        arch = (
            COPYING if self.copies and (has_one_vocabulary or self.backbone) else self.preset.arch
        )
        flags: list[object] = ["--arch", MODEL_NAME if self.kind.is_complete else arch]
        if self.copies and self.backbone and self.preset.tuned_layers:
            flags += ["--encoder-layers", self.preset.tuned_layers]
        if self.pretrained:
            inner = "" if self.backbone else self.kind.backbone_folder
            flags += ["--backbone", from_step(self.pretrained_step) / inner]
        return flags

    @cached_property
    def pretrained_step(self) -> Path:
        if self.backbone:
            return copy_backbone(self.steps, self.backbone, self.settings.summarizer_prefix)
        return copy_model(self.steps, self.given[0].path)

    def check_text(self, columns: Mapping[str, Sequence[str]]) -> None:
        """Of columns that its summarizers are to read or write. Each is checked once."""
        if self.pretrained:
            for column, texts in columns.items():
                check = partial(self.kind.check_text, *self.pretrained, Column(column), texts)
                self.once((column, bool(texts)), check)

    def refuse_two_languages(self) -> None:
        if self.pretrained and self.kind.is_complete:
            raise UserError(
                f"It writes two languages, and {self.pretrained[0]} is set to one at a time. "
                "Use ncls or sinkhorn, or an encoder as --backbone."
            )

    def new_codecs(self, vocabulary: Vocabulary) -> Codecs:
        """With the user's limits, or else the preset's."""
        lengths = self.preset.max_source_length, self.preset.max_target_length
        codecs = [Codec("", vocabulary, length) for length in lengths]
        if self.backbone:
            return self._limited(codecs, self.backbone.max_lengths, self.backbone.name)
        return self._limited(codecs, (sys.maxsize, sys.maxsize), None)

    def codecs_of(self, model: TrainedModel) -> Codecs:
        """With the user's limits, or else its own."""
        allowed = [model.network[name] for name in POSITIONS]
        document, summary = model.text_codecs()
        if self.preset.is_auto and self.settings.start:  # the new summaries are to be whole too
            summary = summary.with_limit(max(summary.max_length, self.preset.max_target_length))
        return self._limited((document, summary), allowed, model.path)

    def summarizer(self, model: Path, reads: str | None = None) -> Pending[Summarizer]:
        """A planned model folder, opened with the user's engine. `reads` is one of several."""
        engine = self.settings.engine
        load = partial(Summarizer.load, model, source_lang=reads, engine=engine)
        return Pending([model, engine, *filter(None, [reads])], load)

    def _limited(self, codecs: Sequence[Codec], allowed: Sequence[int], model: object) -> Codecs:
        limited = []
        for codec, most, (name, limit) in zip(codecs, allowed, self.limits.items(), strict=True):
            if limit and limit > most:
                raise UserError(f"--max-{name}-length is {limit}. {model} allows up to {most}.")
            limited.append(codec.with_limit(limit or min(codec.max_length, most)))
        return replace(limited[0], selects=limited[0].selects or self.preset.is_auto), limited[1]
