"""The step that writes what the trivial baselines make of a system's documents."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median_low

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import seeded_subset
from fairseq_cls.files.lines import join_lines
from fairseq_cls.files.storage import write_text
from fairseq_cls.runs.evaluation import Evaluation
from fairseq_cls.runs.steps import Steps, fingerprint_rows
from fairseq_cls.runs.system import System
from fairseq_cls.scoring.baselines import constant, lookup, opening
from fairseq_cls.stages.summarize import Writer
from fairseq_cls.text.normalization import normalize
from fairseq_cls.text.words import first_tokens, unicode_tokens

_MOST_ROWS = 50_000  # which the lookup reads in under a minute
_MEASURED_ROWS = 1000


def plan_baselines(
    steps: Steps,
    evaluation: Evaluation,
    system: System,
    split: str,
    translator: Writer | None,
) -> Path | None:
    """Its files are BASELINE.txt. None if the split has no reference."""
    document, summary = system.document_column, system.summary_column
    rows = evaluation.planned_rows(system, split)
    if not rows.having(summary):
        return None
    translator = translator if document.lang != summary.lang else None

    def build(folder: Path) -> None:
        documents = evaluation.rows(system, split).texts(document)
        for name, written in _write(system, documents, translator):
            write_text(folder / f"{name}.txt", join_lines(map(normalize, written)))

    settings = {
        "train": fingerprint_rows({"train": system.splits["train"]}, document, summary),
        "documents": fingerprint_rows({split: rows}, document)[split],
        "columns": [document, summary],
        "written_by": system.written_by,
        "translator": translator and translator.write,
    }
    return steps.add("baselines", f"Write the trivial baselines for {split}", settings, build)


def _write(
    system: System, documents: Sequence[str], translator: Writer | None
) -> Iterator[tuple[str, Sequence[str]]]:
    """Those that the training rows allow."""
    document, summary, length = system.document_column, system.summary_column, 0
    train = system.rows("train")
    if pairs := _having(train, document, summary):
        known = pairs.texts(document), pairs.texts(summary)
        yield "lookup", lookup(documents, *known, document.lang)
    if summaries := (rows := _having(train, summary)) and rows.texts(summary):
        yield "constant", [constant(summaries, summary.lang)] * len(documents)
        sample = summaries[:: len(summaries) // _MEASURED_ROWS + 1]
        length = median_low(len(unicode_tokens(text, summary.lang)) for text in sample)
    leads = [opening(text, document.lang, length) for text in documents]
    if translator:
        leads = translator.write.load()(leads)
    yield "lead", [first_tokens(text, length) if length else text for text in leads]


def _having(rows: Rows, *columns: str) -> Rows:
    found = rows.having(*columns) if set(columns) <= set(rows.columns) else rows[:0]
    return seeded_subset(found, _MOST_ROWS, seed=0)
