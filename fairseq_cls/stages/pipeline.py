"""The step that puts a summarizer and a translator into one model folder."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import Splits
from fairseq_cls.runs.steps import copy_result
from fairseq_cls.runs.system import System
from fairseq_cls.stages.experiment import Experiment
from fairseq_cls.stages.translator import PlannedTranslator
from fairseq_cls.store.pipeline import SUMMARIZER, TRANSLATOR, Pipeline


@dataclass(frozen=True)
class _Chain(System):
    translator: PlannedTranslator

    def details(self) -> dict[str, Any]:
        return {"translator": {"bleu": self.translator.bleu()}}


def chain(
    experiment: Experiment,
    summarizer: System,
    translator: PlannedTranslator,
    valid: Rows,
    *,
    translates_first: bool,
) -> System:
    """`valid` are the cross-lingual validation rows, if there are any."""
    source, target = translator.languages
    pipeline = Pipeline(translates_first, source, target, translator.beam, translator.prefix)

    def build(folder: Path) -> None:
        copy_result(summarizer.model, folder / SUMMARIZER)
        (folder / TRANSLATOR).mkdir()
        translator.load().save(folder / TRANSLATOR)
        pipeline.write(folder)

    parts = {SUMMARIZER: summarizer.model.name, TRANSLATOR: translator.identity}
    title = f"Join the {' and the '.join(reversed(parts) if translates_first else parts)}"
    model = experiment.plan.add("pipeline", title, {**parts, **asdict(pipeline)}, build, revision=1)
    splits = judged_on(summarizer.splits, valid)
    return _Chain(model, f"doc_{source}", f"summary_{target}", splits, translator)


def judged_on(trained: Splits, valid: Rows) -> Splits:
    return {"train": trained["train"], **({"valid": valid} if valid else {})}
