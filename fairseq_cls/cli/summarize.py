"""Summarize documents with a model folder.

A table comes back whole, with one more column. Plain text or standard input gives one line out
for each line in, and so does a table with an --output that ends in .txt. JSON Lines gives lines
too, unless --output is a JSON file or --output-column is given.

examples:
  fairseq-cls summarize runs/zh-en/sinkhorn/model news.xlsx --column body --output summaries.xlsx
  fairseq-cls summarize runs/zh-en/sinkhorn/model documents.txt --output summaries.txt
  echo '周一，北京的新大桥正式开放。' | fairseq-cls summarize runs/demo/sinkhorn/model
"""

import logging
import sys
from argparse import ArgumentParser, Namespace
from itertools import count
from pathlib import Path

from fairseq_cls.cli.arguments import add_engine, whole_number
from fairseq_cls.cli.reading_arguments import add_reading_arguments, reading_from
from fairseq_cls.errors import UserError
from fairseq_cls.storage import check_output_file
from fairseq_cls.tables.aligned_files import AlignedFiles, column_files
from fairseq_cls.tables.columns import Column
from fairseq_cls.tables.json_tables import JsonLines
from fairseq_cls.tables.opening import SUFFIXES
from fairseq_cls.tables.output import writing
from fairseq_cls.tables.source import Source
from fairseq_cls.text.binary import format_suffix
from fairseq_cls.text.vocabulary import normalize

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model folder")
    add("file", type=Path, nargs="?", metavar="FILE", help="default: standard input")
    add("--column", metavar="NAME", help="of the documents in a table (default: doc_SRC)")
    add("--output", type=Path, metavar="FILE", help="default: standard output")
    add("--output-column", metavar="NAME", help="the new column's header (default: summary_TGT)")
    add("--device", help="cpu, cuda or cuda:N (default: a GPU, if there is one)")
    add_engine(parser)
    add = parser.add_argument_group(
        "search", "Lengths count pieces, and default to the model's own."
    ).add_argument
    add("--beam", type=whole_number(1), metavar="N", help="the width of the beam search")
    add("--min-length", type=whole_number(0), metavar="N", help="the shortest summary")
    add("--max-length", type=whole_number(1), metavar="N", help="the longest summary")
    add("--max-source-length", type=whole_number(2), metavar="N", help="truncate documents to N")
    add("--batch-size", type=whole_number(1), default=32, metavar="N", help="default: 32")
    add_reading_arguments(parser)


def execute(args: Namespace) -> None:
    file = None if str(args.file) == "-" else args.file
    if args.output:
        inputs = [file, *(path for _, path in column_files(file))] if file else [Path("/dev/stdin")]
        check_output_file(args.output, "--output", inputs)
    if args.column and not file:
        raise UserError("--column needs a file. Standard input is read as plain text.")

    from fairseq_cls.inference.summarizer import Summarizer, counted

    summarizer = Summarizer.load(args.model, device=args.device, engine=args.engine)
    default = f"doc_{summarizer.source_lang}"
    if not file and sys.stdin.isatty():
        print("Type one document a line, then Ctrl-D.", file=sys.stderr)
    documents = Column(file, reading_from(args), args.column, default=default)
    table = _table_to_copy(documents.table, args)
    # A first pass refuses a bad row now, and not after hours.
    total = sum(1 for _ in documents) if file and _can_be_reread(file) else None
    search = {name: getattr(args, name) for name in ("beam", "min_length", "max_length")}
    summaries = summarizer.stream(documents, search, args.max_source_length, args.batch_size)
    header = table and _new_header(table, args.output_column, summarizer.target_lang)
    with writing(args.output) as out:
        if table and header:
            table.copy_with_column(header, counted(summaries, total), out)
            next(summaries, None)  # its warnings come at its end
        else:
            for summary in counted(summaries, total):
                out.write(f"{summary}\n".encode())
    if table and args.output:
        logger.info("Wrote %s, with the summaries under %s.", args.output, header)


def _table_to_copy(table: Source | None, args: Namespace) -> Source | None:
    """None if the output is lines."""
    suffix = format_suffix(args.output) if args.output else ""
    if table is None or isinstance(table, AlignedFiles):
        if args.output_column:
            raise UserError("--output-column needs a table in one file. Leave it out for lines.")
        return None
    wants_lines = suffix not in table.suffixes if isinstance(table, JsonLines) else suffix == ".txt"
    if wants_lines and not args.output_column:
        return None
    if suffix not in table.suffixes and (suffix in SUFFIXES or table.is_binary):
        raise UserError(
            f"{table.path} comes back in its own format. Give an --output that ends in "
            f"{table.suffixes[0]}, or in .txt for the summaries alone."
        )
    if not _can_be_reread(table.path):
        raise UserError(f"{table.path} is a pipe, and a table is read twice. Save it as a file.")
    return table


def _can_be_reread(path: Path) -> bool:
    return path.is_file() or path.is_dir() or not path.exists()  # the last is a prefix


def _new_header(table: Source, chosen: str | None, lang: str) -> str:
    if chosen := normalize(chosen or ""):
        if table.has(chosen):
            raise UserError(f"{table.path} has a column {chosen}. Give another --output-column.")
        return chosen
    # Not summary_en_2, which would read as a second reference.
    names = (f"{'generated_' * bool(n)}summary_{lang}{f'_{n}' * (n > 1)}" for n in count())
    return next(name for name in names if not table.has(name))
