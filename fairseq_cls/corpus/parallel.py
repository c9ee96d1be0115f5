"""Text in two languages: pairs that train a translator, and the user's own translations."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from fairseq_cls.corpus.checks import log_table, repeats
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import MonolingualCorpus, Splits, count_distinct, hold_out
from fairseq_cls.corpus.table import read_table
from fairseq_cls.errors import UserError
from fairseq_cls.files.tables.columns import ColumnReader
from fairseq_cls.files.tables.options import Reading
from fairseq_cls.text.identification import other_language, sample
from fairseq_cls.text.normalization import unwrap


class ParallelText:
    """A table with one column for each language code, to translate `original` into `wanted`."""

    def __init__(
        self, path: Path, original: str, wanted: str, headers: Mapping[str, str], reading: Reading
    ) -> None:
        sought = {lang: headers.get(lang, lang) for lang in (original, wanted)}
        self._table = read_table([path], sought, reading)
        self._table.require(original, wanted)
        train = self._table.having(original, wanted)
        if count_distinct(train, original) < 3:
            raise UserError(f"{path} has too few pairs to train, validate and test a translator.")
        held_out = {}
        for split in ("test", "valid"):
            # A stock phrase would fill the split, or leave training without it.
            single = train.without(train.sharing(repeats(train, original), original))
            train, held_out[split] = hold_out(train, single or train, original)
        self.splits: Splits = {"train": train, **held_out}

    def log_counts(self) -> None:
        rows = self._table.rows
        unpaired = rows.without(rows.having(*rows.columns))
        log_table("parallel", self._table, {"only one language, which are not used": unpaired})


class Translations:
    """The user's own, one for each row of the training file."""

    def __init__(self, path: Path, corpus: MonolingualCorpus, reading: Reading) -> None:
        table, column = corpus.tables["train"], corpus.source
        header, flag = corpus.headers.get(column, column), f"--column {column}="
        texts = ColumnReader(path, reading, None, default=header, flag=flag)
        self._rows = Rows.store([column], enumerate([unwrap(text)] for text in texts))
        self._lines = table.rows.lines
        # A file of lines may have the training file's blank lines too.
        if len(self._rows) != len(self._lines) and table.unit == "line":
            self._lines = np.arange(1, self._lines[-1] + 1)
        if len(self._rows) < len(self._lines) or self._rows[len(self._lines) :].having(column):
            raise UserError(
                f"{path} has {len(self._rows)} lines, and {table.path} has {len(table.rows)} rows. "
                "Give one translation for each row, and leave a line blank where there is none."
            )
        if not self._rows.having(column):
            raise UserError(f"{path} holds no text. Give one translation for each training row.")
        if reading.of(path).check_text:
            numbered = sample(enumerate(self._rows.texts(column), 1))
            if stray := other_language(numbered, corpus.source_lang):
                where = f"{path}, translation {stray.number}"
                raise stray.refusal(where, "the text", "Check --source-lang")

    def of(self, rows: Rows) -> Sequence[str]:
        chosen = self._rows.select(np.searchsorted(self._lines, rows.lines))
        return chosen.texts(*chosen.columns)
