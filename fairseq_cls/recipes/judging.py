"""The rows that systems are judged on, with their references and their way of scoring."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_cls.corpus.checks import log_table
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.table import Table, read_table
from fairseq_cls.recipes.system import System
from fairseq_cls.scoring.corpus import warn_if_perl
from fairseq_cls.scoring.scorer import Scorer
from fairseq_cls.tables.columns import further_references
from fairseq_cls.tables.options import Reading


@dataclass
class Judging:
    tests: Mapping[str, Path]
    """By split: "test" or "test.NAME"."""
    protocols: Mapping[str, str]
    """By split, "valid" included."""
    headers: Mapping[str, str]
    reading: Reading
    _tables: dict[tuple[str, str, str], Table] = field(default_factory=dict)

    def rows(self, system: System, split: str) -> Rows:
        """All of a test set's, so that output line i is row i's."""
        if split == "valid":
            return system.rows(split)
        document, summary = system.document_column, system.summary_column
        if (key := (split, document, summary)) not in self._tables:
            # A zero-shot system trained on another language's documents, which can leak too.
            train = system.splits["train"].whole
            trained_on = [column for column in train.columns if column.startswith("doc_")]
            sought = {c: self.headers.get(c, c) for c in (document, summary, *trained_on)}
            sought |= zip(
                further_references(summary), further_references(sought[summary]), strict=True
            )
            table = read_table([self.tests[split]], sought, self.reading)
            # Hours of training must not end unscored over a mistyped header.
            table.require(document, *([summary] if train or summary in self.headers else []))
            if not any(split == seen for seen, _, _ in self._tables):
                log_table(split, table, {}, train)
            warn_if_perl(self.scorer(split, summary), {table.path: table.rows.texts(summary)})
            self._tables[key] = table
        return self._tables[key].rows

    def scorer(self, split: str, summary: str) -> Scorer:
        scorer = Scorer.configure(summary.removeprefix("summary_"), self.protocols.get(split))
        if scorer.vocabulary:
            scorer.score("a", ["a"])  # fetches it, which must not fail only after training
        return scorer
