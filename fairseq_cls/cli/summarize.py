"""Summarize documents with a model folder.

A folder or several files give a record for each file: PDF, Word, HTML, Markdown or text.
A table comes back whole, with one more column. Plain text or standard input gives one line out
for each line in, and so does a table with an --output that ends in .txt. JSON Lines gives lines
too, unless --output-column is given. An --output such as out.xlsx makes a table of either.

examples:
  fairseq-cls summarize runs/mine/combined/model inbox/ --output summaries.xlsx
  fairseq-cls summarize runs/mine/combined/model news.xlsx --column body --output summaries.xlsx
  fairseq-cls summarize runs/mine/combined/model documents.txt --output summaries.txt
  echo '周一，北京的新大桥正式开放。' | fairseq-cls summarize runs/demo/sinkhorn/model
"""

import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_cls.cli.arguments import COUNT, add_engine, whole_number
from fairseq_cls.cli.reading_arguments import add_reading_arguments, reading_from
from fairseq_cls.corpus.batch import Batch
from fairseq_cls.errors import UserError
from fairseq_cls.files.binary import format_suffix
from fairseq_cls.files.documents.finding import find_documents
from fairseq_cls.files.documents.opening import BINARY, MARKUP, STANDARD_INPUT
from fairseq_cls.files.journal import Journal, stamps
from fairseq_cls.files.outputs import check_output_file
from fairseq_cls.files.tables.aligned_files import column_files, table_files
from fairseq_cls.files.tables.columns import ColumnReader
from fairseq_cls.files.tables.output import FileOutput, Output
from fairseq_cls.files.tables.source import USUAL_HEADER, header_key
from fairseq_cls.text.columns import doc_in
from fairseq_cls.text.identification import Numbered, Stray, sample

if TYPE_CHECKING:
    from fairseq_cls.inference.summarizer import Summarizer

logger = logging.getLogger(__name__)

_Load = Callable[[], "Summarizer"]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model folder")
    add("paths", type=Path, nargs="*", metavar="PATH", help="default: standard input")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--whole", action="store_true", help="a text file is one document")
    either("--lines", action="store_true", help="each of its lines is one, whatever they look like")
    add("--column", metavar="NAME", help="of the documents in a table (default: doc_SRC)")
    add("--output", type=Path, metavar="FILE", help="default: standard output")
    add("--output-column", metavar="NAME", help="the new column's header (default: summary_TGT)")
    add("--device", help="cpu, cuda or cuda:N (default: a GPU, if there is one)")
    add_engine(parser)
    add = parser.add_argument_group(
        "search", "Lengths count pieces, and default to the model's own."
    ).add_argument
    add("--beam", **COUNT, help="the width of the beam search, in the place of any samples")
    add("--min-length", type=whole_number(0), metavar="N", help="the shortest summary")
    add("--max-length", **COUNT, help="the longest summary")
    add("--max-source-length", type=whole_number(2), metavar="N", help="the most that is read")
    add("--batch-size", **COUNT, default=32, help="default: 32")
    add_reading_arguments(parser)


def execute(args: Namespace) -> None:
    @cache
    def load() -> "Summarizer":
        from fairseq_cls.inference.summarizer import Summarizer

        return Summarizer.load(args.model, device=args.device, engine=args.engine)

    if not _are_documents(args, load):
        _summarize_rows(args, load)
    elif args.lines or args.column:
        flag = "--lines is for one text file" if args.lines else "--column is for one table"
        raise UserError(f"{flag}, and here each file is a document. Leave it out.")
    else:
        _summarize_files(args, args.paths or [STANDARD_INPUT], load)


def _are_documents(args: Namespace, load: _Load) -> bool:
    """A folder can also be a table, with a text file for each column."""
    if len(args.paths) != 1 or args.whole:
        return bool(args.paths or args.whole)
    (path,) = args.paths
    if not path.is_dir():
        suffix, has_rows = format_suffix(path), args.lines or args.column
        return suffix in BINARY or (suffix in MARKUP and not has_rows)
    headers = {header_key(header) for header, _ in column_files(path)}
    may_be_table = any(map(USUAL_HEADER.fullmatch, headers))
    return not (args.column or (may_be_table and header_key(doc_in(load().source_lang)) in headers))


def _summarize_files(args: Namespace, paths: list[Path], load: _Load) -> None:
    files = find_documents(paths, args.output)
    if args.output:
        inputs = [Path("/dev/stdin") if file == STANDARD_INPUT else file for file in files]
        check_output_file(args.output, "--output", [*inputs, args.model])
    output = FileOutput(args.output, args.output_column, of_one_file=files == paths[:1])
    batch = Batch(files, reading_from(args))
    summarizer = load()
    if args.check_text:
        batch.check_language(summarizer.other_language)
    settings = _search(args), args.max_source_length, args.batch_size
    journal = Journal(args.output, [*settings, args.engine, stamps(args.model)])

    def summarize(texts: Iterable[str]) -> Iterator[str]:
        return summarizer.stream(texts, *settings, check_text=False, batches_in_chunk=1)

    output.write(batch.summarize(summarize, journal), summarizer.target_lang)
    journal.discard()
    if args.output:
        logger.info("Wrote %s, with a record for each file.", args.output)
    if batch.errors:
        raise UserError(
            f"{len(batch.errors):,} of {len(files):,} files have no summary: see above."
        )


def _summarize_rows(args: Namespace, load: _Load) -> None:
    file = next((path for path in args.paths if path != STANDARD_INPUT), None)
    if args.output:
        inputs = table_files(file) if file else [Path("/dev/stdin")]
        check_output_file(args.output, "--output", [*inputs, args.model])

    from fairseq_cls.inference.summarizer import counted

    summarizer, reading = load(), reading_from(args)
    if not file and sys.stdin.isatty():
        print("Type one document a line, then Ctrl-D.", file=sys.stderr)
    documents = ColumnReader(file, reading, args.column, default=doc_in(summarizer.source_lang))
    if not args.lines:
        documents.refuse_wrapped_prose()
    output = Output(documents, args.output, args.output_column)
    find_stray = summarizer.other_language if args.check_text else lambda _: None
    total = _first_pass(documents, find_stray) if documents.can_be_reread else None

    def summarize(texts: Iterator[str]) -> Iterator[str]:
        limits = args.max_source_length, args.batch_size
        checks = args.check_text and total is None
        return counted(summarizer.stream(texts, _search(args), *limits, check_text=checks), total)

    header = output.write(summarize, summarizer.source_lang, summarizer.target_lang)
    if header and args.output:
        logger.info("Wrote %s, with the summaries under %s.", args.output, header)


def _search(args: Namespace) -> dict[str, int | None]:
    return {name: getattr(args, name) for name in ("beam", "min_length", "max_length")}


def _first_pass(
    documents: ColumnReader, find_stray: Callable[[list[Numbered]], Stray | None]
) -> int:
    """Refuses bad input now, and not after hours. Returns the number of documents."""
    total = 0

    def counting() -> Iterator[Numbered]:
        nonlocal total
        for total, numbered in enumerate(documents.numbered(), 1):  # noqa: B007
            yield numbered

    if stray := find_stray(sample(counting())):
        raise stray.refusal(
            documents.where(stray.number), documents.name, "Check the model and --column"
        )
    return total
