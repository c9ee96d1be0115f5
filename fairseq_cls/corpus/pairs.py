"""The user's files, for one model of several pairs of languages."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import check_headers
from fairseq_cls.corpus.table import read_table
from fairseq_cls.errors import UserError
from fairseq_cls.text.columns import doc_in, summary_in
from fairseq_cls.text.languages import Language

logger = logging.getLogger(__name__)


@dataclass
class SeveralPairs(Inputs):
    """`source_lang` and `target_lang` are the first of each side."""

    all_sources: Sequence[str] = ()
    all_targets: Sequence[str] = ()

    @property
    def sources(self) -> Sequence[str]:
        return self.all_sources

    @property
    def targets(self) -> Sequence[str]:
        return self.all_targets

    @cached_property
    def pairs(self) -> list[Inputs]:
        """Those that have training rows. Every language must be in one."""
        check_headers(self.languages, self.headers)
        table, found = self.training_table, []
        for source, target in product(self.sources, self.targets):
            if Language.of(source) != Language.of(target):
                if table.having(doc_in(source), summary_in(target)):
                    found.append((source, target))
                else:
                    logger.info("No row has %s and %s.", doc_in(source), summary_in(target))
        sides = (self.sources, doc_in, "--source-lang"), (self.targets, summary_in, "--target-lang")
        for side, (languages, column, flag) in enumerate(sides):
            for lang in (each for each in languages if each not in (p[side] for p in found)):
                table.require(column(lang))
                raise UserError(
                    f"No row of {table.path} pairs {column(lang)} with another language of this "
                    f"run. Add such rows, or leave {lang} out of {flag}."
                )
        return [self._of_pair(*pair) for pair in found]

    def read_now(self, *, zero_shot: bool) -> object:
        if self._sentences is not None and not any(each.parallel_file for each in self.pairs):
            raise UserError(
                f"{self.parallel_file} has no row with both languages of a pair. Give it a column "
                f"for each language, named {', '.join(self.languages)}."
            )
        for each in self.pairs:
            logger.info("From %s to %s:", each.source_lang, each.target_lang)
            each.read_now(zero_shot=zero_shot)
        return self.pairs

    def without_held_out(self, rows: Rows) -> Rows:
        """Of rows of --train. What validates one pair must not reach the model through another."""
        for corpus in (each.corpus for each in self.pairs):
            valid = corpus.validation_rows(corpus.target_summary)
            kept = rows.select(~np.isin(rows.lines, corpus.held_out_lines))
            rows = kept.without(kept.sharing(valid, corpus.document)) or kept
        return rows

    @cached_property
    def _sentences(self) -> Rows | None:
        if not self.parallel_file:
            return None
        sought = {lang: self.headers.get(lang, lang) for lang in self.languages}
        return read_table([self.parallel_file], sought, self.reading).rows

    def _training_sentences(self) -> list[Rows]:
        return [rows for each in self.pairs for rows in each._training_sentences()]

    def _of_pair(self, source: str, target: str) -> Inputs:
        own = [name(lang) for lang in (source, target) for name in (doc_in, summary_in, str)]
        headers = {column: header for column, header in self.headers.items() if column in own}
        pair = Inputs(source, target, self.files, headers, self.reading)
        has_sentences = self._sentences and self._sentences.having(source, target)
        return replace(pair, parallel_file=self.parallel_file) if has_sentences else pair
