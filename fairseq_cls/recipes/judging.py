"""The rows that systems are judged on, with their references and their way of scoring."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_cls.corpus.table import Row, Table, further_references, read_table
from fairseq_cls.recipes.system import System
from fairseq_cls.scoring.corpus import warn_if_perl
from fairseq_cls.scoring.scorer import Scorer

logger = logging.getLogger(__name__)


@dataclass
class Judging:
    tests: Mapping[str, Path]
    """By split: "test" or "test.NAME"."""
    protocols: Mapping[str, str]
    """By split, "valid" included."""
    headers: Mapping[str, str]
    _tables: dict[tuple[str, str, str], Table] = field(default_factory=dict)

    def rows(self, system: System, split: str) -> Sequence[Row]:
        """All of a test set's, so that output line i is row i's."""
        if split == "valid":
            return system.rows(split)
        document, summary = system.document_column, system.summary_column
        if (key := (split, document, summary)) not in self._tables:
            sought = {column: self.headers.get(column, column) for column in (document, summary)}
            sought |= zip(
                further_references(summary), further_references(sought[summary]), strict=True
            )
            table = read_table(self.tests[split], sought)
            table.require(document, summary)
            if not any(split == seen for seen, _, _ in self._tables):
                logger.info("%s: %s rows in %s", split, f"{len(table.rows):,}", table.path)
            texts = [row.cells[summary] for row in table.rows]
            warn_if_perl(self.scorer(split, summary), {table.path: texts})
            self._tables[key] = table
        return self._tables[key].rows

    def scorer(self, split: str, summary: str) -> Scorer:
        scorer = Scorer.configure(summary.removeprefix("summary_"), self.protocols.get(split))
        if scorer.vocabulary:
            scorer.score("a", ["a"])  # fetches it, which must not fail only after training
        return scorer
