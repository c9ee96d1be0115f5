"""The steps that all recipes share: vocabularies, the user's models, and training."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.splits import Splits
from fairseq_cls.corpus.table import Row
from fairseq_cls.inference.export import export_model
from fairseq_cls.recipes import training
from fairseq_cls.recipes.preparation import Limits
from fairseq_cls.recipes.presets import Schedule
from fairseq_cls.recipes.settings import Settings
from fairseq_cls.recipes.steps import Plan, fingerprint, fingerprint_files
from fairseq_cls.text.vocabulary import Vocabulary, learn_vocabulary

_TOKENIZER = "sentencepiece.model"


@dataclass(frozen=True)
class System:
    """A model that a recipe has planned, and what to judge it on."""

    model: Path
    document_column: str
    summary_column: str
    splits: Splits

    def rows(self, split: str) -> Sequence[Row]:
        """Once the model exists, with all their text."""
        return self.splits[split]

    def details(self) -> dict[str, Any]:
        """Once the model exists, what else its results should say."""
        return {}


class Experiment:
    def __init__(self, plan: Plan, settings: Settings) -> None:
        self.plan, self.settings = plan, settings
        self.limits = Limits(settings.max_source_length, settings.max_target_length)
        self.vocab_size = settings.vocab_size or settings.preset.vocab_size

    def vocabulary(self, text: Sequence[Sequence[str]], lang: str | None = None) -> Path:
        """A folder for `read_vocabulary`, from columns of text in `lang` or in both languages."""
        return self.plan.add(
            "vocabulary",
            f"Learn the {lang} vocabulary" if lang else "Learn the vocabulary",
            {"size": self.vocab_size, "text": [fingerprint(column) for column in text]},
            lambda folder: self.write_vocabulary(folder, text),
            early=True,
        )

    def write_vocabulary(self, folder: Path, text: Sequence[Sequence[str]]) -> None:
        model = learn_vocabulary(text, self.vocab_size).sentencepiece_model
        assert model is not None
        (folder / _TOKENIZER).write_bytes(model)

    def train(
        self,
        name: str,
        data: Path,
        splits: Splits,
        schedule: Schedule,
        flags: Sequence[object],
        batch_size: int | None = None,
    ) -> Path:
        """Returns the model folder."""
        batch_size = batch_size or self.settings.preset.batch_size
        rows, seed = len(splits["train"]), self.settings.seed
        updates = training.count_updates(schedule, rows, batch_size, self.settings.max_update)
        schedule_flags = training.schedule_flags(schedule, updates, batch_size, seed)
        arguments = [str(word) for word in (from_step(data), *flags, *schedule_flags)]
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

    def imported(self, path: Path) -> Path:
        """A copy of the user's model inside the run, which then depends on no outside path."""
        return self.plan.add(
            "given-model",
            f"Copy {path}",
            {"files": fingerprint_files(path)},
            lambda folder: export_model(path, folder),
            early=True,
        )


def read_vocabulary(folder: Path) -> Vocabulary:
    return Vocabulary.from_sentencepiece((folder / _TOKENIZER).read_bytes())


def from_step(folder: Path) -> Path:
    """The path from one step's folder to another's, which survives a move of the run."""
    return Path("..", folder.name)
