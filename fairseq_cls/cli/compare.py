"""Compare systems: confidence intervals, a paired test, and scores by source length.

example:
  fairseq-cls compare --lang en --references test.jsonl --format markdown \\
      --systems ncls=run/ncls/test.txt sinkhorn=run/sinkhorn/test.txt \\
      --documents test.jsonl --document-column doc_zh
"""

import json
from argparse import ArgumentParser, Namespace

from fairseq_cls.cli import scoring_arguments as shared
from fairseq_cls.cli.arguments import add_seed
from fairseq_cls.errors import UserError
from fairseq_cls.report.comparison_tables import describe_comparison
from fairseq_cls.report.tables import STYLES


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_systems(parser)
    parser.add_argument("--baseline", metavar="NAME", help="default: the first system")
    shared.add_documents(parser, "the source documents, for scores by their length")
    shared.add_scoring_arguments(parser)
    parser.add_argument("--format", choices=[*STYLES, "json"], default="text")
    add_seed(parser, "of the intervals and the test")


def execute(args: Namespace) -> None:
    from fairseq_cls.scoring.comparison import compare

    scorer = shared.scorer_from(args)
    for_all = [None, *(name for name in args.summary_column if "=" not in name)][-1]
    files = shared.read_systems(args, for_all, args.lang)
    baseline = args.baseline or next(iter(files))
    if baseline not in files:
        raise UserError(f"--baseline {baseline} is not a system. Choose from {', '.join(files)}.")
    references, columns = shared.read_examples(
        args, scorer, list(files.values()), shared.read_documents(args)
    )
    documents = columns.pop() if args.documents else None
    systems = dict(zip(files, columns, strict=True))
    result = compare(
        scorer, systems, references, baseline=baseline, documents=documents, seed=args.seed
    )
    if args.format == "json":
        print(json.dumps(result, indent=2, ensure_ascii=False))
    else:
        print(describe_comparison(result, args.format))
