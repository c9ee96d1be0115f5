"""Summarize documents with a model folder: one line out for each line in.

FILE is plain text with one document a line, or JSON Lines (.jsonl), gzipped or not. A blank
line gives a blank line. Lengths count pieces, and default to the model's own.

examples:
  fairseq-cls summarize runs/zh-en/sinkhorn/model documents.txt --output summaries.txt
  echo '周一，北京的新大桥正式开放。' | fairseq-cls summarize runs/demo/sinkhorn/model
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cls.cli.arguments import whole_number
from fairseq_cls.corpus.table import read_column
from fairseq_cls.errors import UserError
from fairseq_cls.storage import check_output_file, write_text
from fairseq_cls.text.lines import decode_lines, join_lines


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model folder")
    add("file", type=Path, nargs="?", metavar="FILE", help="default: standard input")
    add("--column", metavar="NAME", help="of the documents in JSON Lines (default: doc_SRC)")
    add("--output", type=Path, metavar="FILE", help="default: standard output")
    add("--beam", type=whole_number(1), metavar="N", help="the width of the beam search")
    add("--min-length", type=whole_number(0), metavar="N", help="the shortest summary")
    add("--max-length", type=whole_number(1), metavar="N", help="the longest summary")
    add("--max-source-length", type=whole_number(2), metavar="N", help="truncate documents to N")
    add("--batch-size", type=whole_number(1), default=32, metavar="N", help="default: 32")
    add("--device", help="cpu, cuda or cuda:N (default: a GPU, if there is one)")


def execute(args: Namespace) -> None:
    file = None if str(args.file) == "-" else args.file
    if args.output:
        check_output_file(args.output, "--output", [file] if file else [])
    if args.column and not file:
        raise UserError("--column needs a JSON Lines file. Standard input is read as plain text.")

    from fairseq_cls.inference.summarizer import Summarizer

    summarizer = Summarizer.load(args.model, device=args.device)
    if file:
        documents = read_column(file, args.column, default=f"doc_{summarizer.source_lang}")
    else:
        if sys.stdin.isatty():
            print("Type one document a line, then Ctrl-D.", file=sys.stderr)
        documents = decode_lines(sys.stdin.buffer.read(), "Standard input")
    summaries = summarizer.summarize(
        documents,
        beam=args.beam,
        min_length=args.min_length,
        max_length=args.max_length,
        max_source_length=args.max_source_length,
        batch_size=args.batch_size,
        progress=True,
    )
    if args.output:
        write_text(args.output, join_lines(summaries))
    else:
        sys.stdout.write(join_lines(summaries))
