"""Score summaries against references with ROUGE-1, 2, 3 and L.

Line i of each file belongs to example i. A .jsonl file gives its column summary_LANG.

example:
  fairseq-cls score --lang en --summaries summaries.txt --references references.txt
"""

import json
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cls.cli.arguments import language
from fairseq_cls.corpus.table import read_column
from fairseq_cls.errors import UserError
from fairseq_cls.scoring.scorer import Scorer, Scores, as_json, mean_scores
from fairseq_cls.text.lines import aligned

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--lang", type=language, required=True, help="of the summaries; English is stemmed")
    add("--summaries", type=Path, required=True, metavar="FILE")
    add(
        "--references",
        type=Path,
        nargs="+",
        action="extend",
        required=True,
        metavar="FILE",
        help="one file for each reference of an example",
    )
    add("--column", metavar="NAME", help="of the references in JSON Lines (default: summary_LANG)")
    add("--json", action="store_true", help="print one JSON object, with scores from 0 to 1")
    add("--per-line", action="store_true", help="print one such object for each line")


def execute(args: Namespace) -> None:
    default = f"summary_{args.lang}"
    files = [(args.summaries, read_column(args.summaries, None, default=default))]
    files += [(path, read_column(path, args.column, default=default)) for path in args.references]
    lines = aligned(files)
    summaries = [line[0] for line in lines]
    if not summaries:
        raise UserError(f"{args.summaries} is empty. Give one summary a line.")
    references = [[text for text in line[1:] if text.strip()] for line in lines]
    if [] in references:
        raise UserError(
            f"{args.references[0]}, line {references.index([]) + 1}: the reference is empty. "
            "Fill it in, or remove that line from every file."
        )
    if empty := sum(not summary.strip() for summary in summaries):
        logger.warning("%d of %d summaries are empty, and score 0.", empty, len(summaries))

    scorer = Scorer(args.lang)
    rows = list(map(scorer.score, summaries, references))
    if args.json or args.per_line:
        for scores in rows if args.per_line else [mean_scores(rows)]:
            print(json.dumps({**as_json(scores), "signature": scorer.signature}))
    else:
        print(_table(mean_scores(rows)), scorer.signature, sep="\n")


def _table(scores: Scores) -> str:
    lines = [f"{'':7}{'recall':>11}{'precision':>11}{'F1':>11}"]
    for metric, score in scores.items():
        cells = "".join(f"{100 * value:11.2f}" for value in score)
        lines.append(f"ROUGE-{metric.removeprefix('rouge')}{cells}")
    return "\n".join(lines)
