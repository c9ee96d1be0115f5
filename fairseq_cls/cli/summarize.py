"""Summarize documents with a model folder.

A table comes back whole, with one more column. Plain text or standard input gives one line out
for each line in, and so does a table with an --output that ends in .txt. JSON Lines gives lines
too, unless --output-column is given. An --output such as out.xlsx makes a table of either.

examples:
  fairseq-cls summarize runs/mine/combined/model news.xlsx --column body --output summaries.xlsx
  fairseq-cls summarize runs/mine/combined/model documents.txt --output summaries.txt
  echo '周一，北京的新大桥正式开放。' | fairseq-cls summarize runs/demo/sinkhorn/model
"""

import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from fairseq_cls.cli.arguments import COUNT, add_engine, whole_number
from fairseq_cls.cli.reading_arguments import add_reading_arguments, reading_from
from fairseq_cls.files.outputs import check_output_file
from fairseq_cls.files.tables.aligned_files import table_files
from fairseq_cls.files.tables.columns import ColumnReader
from fairseq_cls.files.tables.output import Output
from fairseq_cls.text.columns import doc_in
from fairseq_cls.text.identification import Numbered, Stray, sample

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
    add("--beam", **COUNT, help="the width of the beam search, in the place of any samples")
    add("--min-length", type=whole_number(0), metavar="N", help="the shortest summary")
    add("--max-length", **COUNT, help="the longest summary")
    add("--max-source-length", type=whole_number(2), metavar="N", help="the most that is read")
    add("--batch-size", **COUNT, default=32, help="default: 32")
    add_reading_arguments(parser)


def execute(args: Namespace) -> None:
    file, reading = None if str(args.file) == "-" else args.file, reading_from(args)
    if args.output:
        inputs = table_files(file) if file else [Path("/dev/stdin")]
        check_output_file(args.output, "--output", [*inputs, args.model])

    from fairseq_cls.inference.summarizer import Summarizer, counted

    summarizer = Summarizer.load(args.model, device=args.device, engine=args.engine)
    if not file and sys.stdin.isatty():
        print("Type one document a line, then Ctrl-D.", file=sys.stderr)
    documents = ColumnReader(file, reading, args.column, default=doc_in(summarizer.source_lang))
    output = Output(documents, args.output, args.output_column)
    find_stray = summarizer.other_language if args.check_text else lambda _: None
    total = _first_pass(documents, find_stray) if documents.can_be_reread else None
    search = {name: getattr(args, name) for name in ("beam", "min_length", "max_length")}

    def summarize(texts: Iterator[str]) -> Iterator[str]:
        limits = args.max_source_length, args.batch_size
        checks = args.check_text and total is None
        return counted(summarizer.stream(texts, search, *limits, check_text=checks), total)

    header = output.write(summarize, summarizer.source_lang, summarizer.target_lang)
    if header and args.output:
        logger.info("Wrote %s, with the summaries under %s.", args.output, header)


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
