"""The steps of a student that learns another system's summaries (Ayana et al. 2018)."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import apart_from, count_distinct, hold_out
from fairseq_cls.errors import UserError
from fairseq_cls.recipes.methods import CROSS_ENTROPY
from fairseq_cls.recipes.zero_shot import ZeroShot
from fairseq_cls.runs.chunks import read_chunks, write_in_chunks
from fairseq_cls.runs.steps import fingerprint_rows
from fairseq_cls.runs.system import System
from fairseq_cls.stages import preparation
from fairseq_cls.stages.pipeline import judged_on

logger = logging.getLogger(__name__)


def plan_imitator(steps: ZeroShot, name: str, writer: System, documents: Rows) -> System:
    experiment, corpus, teacher = steps.experiment, steps.corpus, steps.teacher_sides
    roles = {"document": corpus.source, "summary": corpus.summary}
    unwritten, real = {"train": documents}, {"valid": corpus.source_valid}
    if corpus.source_valid:
        unwritten["train"] = apart_from(documents, corpus.source_valid, corpus.tables["train"])
    else:
        if count_distinct(documents, corpus.source) < 2:
            raise UserError(f"Too few rows have a {corpus.source} to validate. Add some.")
        logger.info(
            "No validation row has a %s, so %s is validated on pseudo-summaries.",
            corpus.source,
            name,
        )
        unwritten["train"], unwritten["valid"] = hold_out(documents, documents, corpus.source)
        real = {}
    texts = {split: rows.texts(corpus.source) for split, rows in unwritten.items()}
    experiment.check_text({corpus.source: texts["train"]})
    vocabulary = experiment.summarizer_vocabulary([texts["train"]], corpus.source_lang)

    model = experiment.writer(writer.model)

    def write(folder: Path) -> None:
        summarize = partial(model.load().summarize, check_text=False)
        for split, each in texts.items():
            write_in_chunks(
                folder / f"{split}.jsonl", each, len(each), summarize, f"summarizing {split}"
            )

    written = experiment.plan.add(
        "pseudo-summaries",
        f"Write pseudo-summaries of {len(documents):,} documents",
        {"model": model.identity, "documents": fingerprint_rows(unwritten, corpus.source)},
        write,
        resumes=True,
    )

    def with_summaries(split: str) -> Rows:
        return unwritten[split].with_column(corpus.summary, read_chunks(written / f"{split}.jsonl"))

    def prepare(folder: Path) -> None:
        document, summary = teacher.load()
        codecs = replace(document, vocabulary=vocabulary.load()), summary
        splits = {**{split: with_summaries(split) for split in unwritten}, **real}
        preparation.write_data_folder(folder, splits, roles, codecs)

    settings = {
        "summaries": written.name,
        "vocabularies": [vocabulary.identity, teacher.identity],
        "valid": fingerprint_rows(real, *roles.values()),
    }
    title = f"Prepare the data of {name}: {len(unwritten['train']):,} training rows"
    data = experiment.plan.add(f"{name}-data", title, settings, prepare)
    student = steps.train_student(name, data, unwritten, CROSS_ENTROPY)
    return System(student, corpus.source, corpus.summary, judged_on(unwritten, corpus.source_valid))
