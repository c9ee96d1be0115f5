"""Text in two languages: pairs that train a translator, and the user's own translations."""

import logging
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from fairseq_cls.corpus.monolingual import MonolingualCorpus
from fairseq_cls.corpus.splits import Splits, hold_out, log_unusual_rows
from fairseq_cls.corpus.table import read_column, read_table
from fairseq_cls.errors import UserError
from fairseq_cls.text.vocabulary import normalize

logger = logging.getLogger(__name__)


class ParallelText:
    """A table with one column for each language code, to translate `original` into `wanted`."""

    def __init__(self, path: Path, original: str, wanted: str, headers: Mapping[str, str]) -> None:
        self._languages = original, wanted
        self._table = read_table(path, {lang: headers.get(lang, lang) for lang in self._languages})
        self._table.require(original, wanted)
        train = self._table.having(original, wanted)
        if len(train) < 3:
            raise UserError(f"{path} has too few pairs to train, validate and test a translator.")
        held_out = {}
        for split in ("test", "valid"):
            # A sentence that is also trained on would flatter BLEU.
            seen = Counter(row.cells[original] for row in train)
            unique = [row for row in train if seen[row.cells[original]] == 1]
            train, held_out[split] = hold_out(train, unique or train)
        self.splits: Splits = {"train": train, **held_out}

    def log_counts(self) -> None:
        logger.info("parallel: %s rows in %s", f"{len(self._table.rows):,}", self._table.path)
        note = "only one language, which are not used"
        log_unusual_rows(self._table, lambda row: None if row.has(*self._languages) else note)


def read_translations(path: Path, corpus: MonolingualCorpus) -> dict[int, str]:
    """By the line of the training file that each translates."""
    table, header = corpus.tables["train"], corpus.headers.get(corpus.source, corpus.source)
    texts = read_column(path, None, default=header, flag=f"--column {corpus.source}=")
    lines = [row.line for row in table.rows]
    if len(texts) != len(lines):  # then it may have the training file's blank lines too
        lines = list(range(1, lines[-1] + 1))
    if len(texts) < len(lines) or any(text.strip() for text in texts[len(lines) :]):
        raise UserError(
            f"{path} has {len(texts)} lines, and {table.path} has {len(table.rows)} rows. "
            "Give one translation for each row, and leave a line blank where there is none."
        )
    if not any(text.strip() for text in texts):
        raise UserError(f"{path} holds no text. Give one translation for each training row.")
    return dict(zip(lines, map(normalize, texts), strict=False))
