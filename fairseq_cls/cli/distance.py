"""Measure how far each system's decoder states lie from the teacher's.

Each model summarizes each document, and its states over that summary are averaged. The table has
the mean and the standard deviation of the cosine distance, and of the squared error per dimension.

example:
  fairseq-cls distance --teacher run/monolingual/model --documents test.jsonl \\
      --systems ncls=run/ncls/model sinkhorn=run/sinkhorn/model
"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cls.cli.arguments import OneFile
from fairseq_cls.cli.reading_arguments import add_reading_arguments, reading_from
from fairseq_cls.cli.scoring_arguments import add_systems, named_systems
from fairseq_cls.errors import UserError
from fairseq_cls.files.tables.columns import ColumnReader
from fairseq_cls.report.tables import STYLES, render_table


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--teacher", type=Path, required=True, metavar="MODEL", help="the monolingual model")
    add_systems(parser, "MODEL", "each system's model folder or checkpoint")
    add(
        "--documents",
        type=Path,
        action=OneFile,
        required=True,
        metavar="FILE",
        help="plain text or a table",
    )
    add("--column", metavar="NAME", help="of the documents in a table (default: doc_SRC)")
    add("--format", choices=[*STYLES, "json"], default="text")
    add_reading_arguments(parser)


def execute(args: Namespace) -> None:
    from fairseq_cls.inference.distance import state_distances
    from fairseq_cls.store.checkpoint import read_model

    lang = read_model(args.teacher).text_codecs()[0].lang
    lines = ColumnReader(args.documents, reading_from(args), args.column, default=f"doc_{lang}")
    if not (documents := list(filter(str.strip, lines))):
        raise UserError(f"{args.documents} holds no text. Give one document a line.")
    result = state_distances(args.teacher, named_systems(args), documents)
    if args.format == "json":
        print(json.dumps({"documents": len(documents), "systems": result}, indent=2))
        return
    rows = [
        [name, str(len(documents)), *(f"{m['mean']:.3f} ± {m['sd']:.3f}" for m in each.values())]
        for name, each in result.items()
    ]
    header = ["system", "documents", "cosine distance", "squared error"]
    print(render_table([header, *rows], args.format))
