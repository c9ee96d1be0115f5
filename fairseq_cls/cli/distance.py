"""Measure how far each system's decoder states lie from the teacher's.

Each model summarizes each document, and its states over that summary are averaged. The table has
the mean and the standard deviation of the cosine distance, and of the squared error per dimension.

example:
  fairseq-cls distance --teacher run/monolingual/model --documents test.jsonl \\
      --systems ncls=run/ncls/model sinkhorn=run/sinkhorn/model
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cls.cli.arguments import ONE_FILE, add_format, print_result
from fairseq_cls.cli.reading_arguments import add_reading_arguments, reading_from
from fairseq_cls.cli.scoring_arguments import add_systems, named_systems
from fairseq_cls.errors import UserError
from fairseq_cls.files.tables.columns import ColumnReader
from fairseq_cls.report.evaluations import describe_distances
from fairseq_cls.text.columns import doc_in


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--teacher", type=Path, required=True, metavar="MODEL", help="the monolingual model")
    add_systems(parser, "MODEL", "each system's model folder or checkpoint")
    add("--documents", **ONE_FILE, required=True, help="plain text or a table")
    add("--column", metavar="NAME", help="of the documents in a table (default: doc_SRC)")
    add_format(parser)
    add_reading_arguments(parser)


def execute(args: Namespace) -> None:
    from fairseq_cls.inference.distance import state_distances
    from fairseq_cls.store.checkpoint import read_model

    lang = read_model(args.teacher).text_codecs()[0].lang
    lines = ColumnReader(args.documents, reading_from(args), args.column, default=doc_in(lang))
    if not (documents := list(filter(str.strip, lines))):
        raise UserError(f"{args.documents} holds no text. Give one document a line.")
    systems = state_distances(args.teacher, named_systems(args), documents)
    print_result({"documents": len(documents), "systems": systems}, args.format, describe_distances)
