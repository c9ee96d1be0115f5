"""The steps that all recipes share: vocabularies, the user's models, training and decoding."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fairseq_cls.corpus.splits import Splits
from fairseq_cls.data.codec import Codec
from fairseq_cls.errors import UserError
from fairseq_cls.inference.decoders.fairseq import parse_decoding
from fairseq_cls.inference.decoders.opening import check_engine
from fairseq_cls.inference.summarizer import Summarizer
from fairseq_cls.models.backbone import open_backbone
from fairseq_cls.models.hub import downloaded_revision
from fairseq_cls.models.pretrained_encoder import EncoderBackbone
from fairseq_cls.models.seq2seq.backbone import Seq2SeqBackbone
from fairseq_cls.models.seq2seq.fit import pretrained_of, warn_of_overflow
from fairseq_cls.models.seq2seq.library_folder import LIBRARY_FOLDER
from fairseq_cls.models.teacher_student import MODEL_NAME, architecture_settings
from fairseq_cls.recipes.presets import Schedule, for_fine_tuning
from fairseq_cls.runs.commands import command_line
from fairseq_cls.runs.steps import Pending, Steps, copy_result, fingerprint, fingerprint_files
from fairseq_cls.runs.system import System
from fairseq_cls.stages import progress as training
from fairseq_cls.stages.overrides import Overrides, take_count, with_changes
from fairseq_cls.stages.preparation import Limits
from fairseq_cls.stages.settings import Settings
from fairseq_cls.stages.training_flags import training_flags
from fairseq_cls.store.checkpoint import read_checkpoint
from fairseq_cls.store.export import export_model
from fairseq_cls.store.folder import is_fairseq_model, write_model_folder
from fairseq_cls.store.opening import open_model
from fairseq_cls.store.pipeline import change_decoding
from fairseq_cls.store.trained import TrainedModel
from fairseq_cls.tasks.command_line import is_from_plugin, loss_revision, training_flag_error
from fairseq_cls.tasks.first_weights import SCRATCH
from fairseq_cls.text.vocabulary import Vocabulary, learn_vocabulary

_TOKENIZER = "sentencepiece.model"
_PLUGIN = "plugin.py"


class Experiment:
    def __init__(self, plan: Steps, settings: Settings) -> None:
        check_engine(settings.engine)
        start = settings.start_from
        if start and start != SCRATCH and not (settings.teacher or is_fairseq_model(start)):
            settings = replace(settings, backbone=start, start_from=SCRATCH)
        self.plan, self.settings = plan, settings
        self.backbone = None
        if settings.backbone:
            self.backbone = open_backbone(settings.backbone, settings.summarizer_prefix)
        self.pretrained = pretrained_of(self.backbone or self._given_model())
        """What its summarizers are, if they are whole pretrained models."""
        if self.pretrained:
            blueprint = self.pretrained.blueprint
            preset = for_fine_tuning(settings.preset, blueprint.family.lr)
            self.settings = replace(settings, preset=preset)
            if settings.precision in ("fp16", "amp"):
                warn_of_overflow(blueprint)
        has_prefix = settings.summarizer or isinstance(self.backbone, Seq2SeqBackbone)
        if settings.summarizer_prefix is not None and not has_prefix:
            raise UserError(
                "--summarizer-prefix is the prompt of a --summarizer, or of a whole model as "
                "--backbone. Give one, or neither."
            )
        self.limits = Limits(settings.max_source_length, settings.max_target_length)
        self.vocab_size = settings.vocab_size or settings.preset.vocab_size
        self.translation_beam = settings.translating.beam or settings.preset.translation_beam
        self.overrides = Overrides(settings.preset.overrides, settings.overrides)

    @cached_property
    def architecture(self) -> list[object]:
        """The flags of a new summarizer."""
        arch = MODEL_NAME if self.pretrained else self.settings.preset.arch
        if self.backbone:
            return ["--arch", arch, "--backbone", from_step(self._backbone_step)]
        if self.pretrained:
            return ["--arch", arch, "--backbone", from_step(self._backbone_step) / LIBRARY_FOLDER]
        return ["--arch", arch]

    @property
    def has_fixed_vocabulary(self) -> bool:
        """Whether its summarizers read every language with one that is pretrained."""
        return bool(self.backbone or self.pretrained)

    @property
    def spelling_revision(self) -> int:
        """Of the data steps, which respell what a pretrained vocabulary lacks."""
        return int(self.has_fixed_vocabulary)

    def check_text(self, columns: Mapping[str, Sequence[str]]) -> None:
        """Refuse columns that its summarizers could not read or write."""
        if self.pretrained:
            self.pretrained.check(columns)

    def codecs(self, vocabulary: Vocabulary) -> tuple[Codec, Codec]:
        return self.limits.for_vocabulary(vocabulary, self.settings.preset, self.backbone)

    def summarizer_vocabulary(
        self, text: Sequence[Sequence[str]], lang: str | None = None
    ) -> Pending[Vocabulary]:
        """The backbone's, or else one that is learned."""
        if not (fixed := self.backbone or self.pretrained):
            return self.vocabulary(text, lang)
        self.codecs(fixed.vocabulary)  # refuses a limit that it cannot read
        if isinstance(fixed, EncoderBackbone):
            fixed.warn_of_lost_marks(text)
        return Pending(self._backbone_step.name, lambda: fixed.vocabulary)

    def vocabulary(
        self, text: Sequence[Sequence[str]], lang: str | None = None
    ) -> Pending[Vocabulary]:
        """From columns of text in `lang` or in both languages."""
        step = self.plan.add(
            "vocabulary",
            f"Learn the {lang} vocabulary" if lang else "Learn the vocabulary",
            {"size": self.vocab_size, "text": [fingerprint(column) for column in text]},
            lambda folder: self.write_vocabulary(folder, text),
            early=True,
        )
        return awaited_vocabulary(step)

    def write_vocabulary(self, folder: Path, text: Sequence[Sequence[str]]) -> None:
        model = learn_vocabulary(text, self.vocab_size).sentencepiece_model
        assert model is not None
        (folder / _TOKENIZER).write_bytes(model)

    def train(
        self,
        name: str,
        group: str,
        data: Path,
        splits: Splits,
        schedule: Schedule,
        flags: Sequence[object],
    ) -> Path:
        """Returns the model folder. --set reaches the step by its `name` and by its `group`."""
        changes, settings = self.overrides.for_step("all", group, name), self.settings
        batch_size, own = settings.preset.batch_of(group), [from_step(data), *flags]
        chosen = training_flags(own, schedule, len(splits["train"]), batch_size, settings, changes)
        words = with_changes(chosen.decisive, chosen.incidental)
        if (changes or settings.plugin) and (fault := training_flag_error(words)):
            raise UserError(
                f"fairseq-train refuses the flags of {name}: {fault}. Correct them, or give a "
                "flag of one criterion to its recipe alone, as in --set sinkhorn.kd-scale=summary."
            )
        if settings.plugin and is_from_plugin(words):
            plugin = from_step(self._plugin_step) / _PLUGIN
            chosen = replace(chosen, decisive=[*chosen.decisive, "--plugin", str(plugin)])
        files = {flag: fingerprint_files(path) for flag, path in chosen.files.items()}
        trained = self.plan.add(
            name,
            f"Train {name}: {chosen.updates:,} updates",
            {"fairseq-train": chosen.decisive, **files},
            lambda folder: training.train(folder, name, chosen),
            resumes=True,
            commands=[command_line("train", chosen.complete())],
            revision=loss_revision(words),
        )
        return self.plan.add(
            f"{name}-model",
            f"Export {name}",
            {"checkpoint": trained.name},
            lambda folder: export_model(training.chosen_checkpoint(trained), folder),
        )

    def decoder_depth(self, name: str, group: str) -> int:
        """Of a new summarizer."""
        if self.pretrained:
            return int(self.pretrained.blueprint.settings["decoder_layers"])
        changes = self.overrides.for_step("all", group, name)
        shape = architecture_settings(changes.get("arch", self.settings.preset.arch))
        return take_count(changes, "decoder-layers", None) or int(shape["decoder_layers"])

    def with_decoding(self, name: str, system: System) -> System:
        """A step of its own, so that another search retrains nothing."""
        if not (changes := parse_decoding(self.overrides.for_step("decoding"))):
            return system

        def build(folder: Path) -> None:
            copy_result(system.model, folder)
            change_decoding(folder, changes)

        settings = {"model": system.model.name, "decoding": changes}
        step = self.plan.add(
            f"{name}-search", f"Set the search of {name}", settings, build, revision=1
        )
        return replace(system, model=step)

    def writer(self, model: Path) -> Pending[Summarizer]:
        """A planned model folder, opened with the user's engine."""
        engine = self.settings.engine
        return Pending(self.decoding_identity(model), lambda: Summarizer.load(model, engine=engine))

    def decoding_identity(self, model: Path) -> object:
        """What its text depends on. The default engine adds nothing, so stored steps still fit."""
        return [model.name, self.settings.engine] if self.settings.engine else model.name

    def imported(self, path: Path, lang: str | None = None) -> Path:
        """A copy of the user's model inside the run, which then depends on no outside path."""
        settings: dict[str, object] = {"files": model_identity(str(path))}
        is_ours = is_fairseq_model(str(path))

        def copy(folder: Path) -> None:
            if is_ours:
                export_model(path, folder)
            else:
                write_model_folder(open_model(path, lang), folder)

        settings |= {} if is_ours else {"lang": lang}
        return self.plan.add("given-model", f"Copy {path}", settings, copy, early=True)

    def _given_model(self) -> TrainedModel | None:
        start = self.settings.start_from
        path = Path(start) if start and start != SCRATCH else self.settings.teacher
        return open_model(path) if path else None

    @cached_property
    def _backbone_step(self) -> Path:
        if not self.backbone:
            assert self.settings.teacher
            return self.imported(self.settings.teacher)
        name, prefix = self.backbone.name, self.settings.summarizer_prefix
        settings = {
            "model": model_identity(name),
            **({} if prefix is None else {"prefix": prefix}),
        }
        return self.plan.add("backbone", f"Copy {name}", settings, self.backbone.save, early=True)

    @cached_property
    def _plugin_step(self) -> Path:
        path = self.settings.plugin
        assert path

        def copy(folder: Path) -> None:
            shutil.copyfile(path, folder / _PLUGIN)

        settings = {"file": fingerprint_files(path)}
        return self.plan.add("plugin", f"Copy {path}", settings, copy, early=True)


def awaited_vocabulary(step: Path) -> Pending[Vocabulary]:
    return Pending(
        step.name, lambda: Vocabulary.from_sentencepiece((step / _TOKENIZER).read_bytes())
    )


def model_identity(name: str) -> str:
    """It changes with any byte that the model is read from."""
    if not (path := Path(name)).exists():
        return f"{name}@{downloaded_revision(name)}"
    if path.is_file() and (model := read_checkpoint(path)).is_stock:
        symbols = (symbol for side in model.codecs or () for symbol in side.vocabulary.symbols)
        return fingerprint([fingerprint_files(path), *symbols])
    return fingerprint_files(path)


def from_step(folder: Path) -> Path:
    """The path from one step's folder to another's, which survives a move of the run."""
    return Path("..", folder.name)
