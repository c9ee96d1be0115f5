"""Read filled rating sheets: each system's preference or share correct, and Fleiss' kappa.

example:
  fairseq-cls ratings study
"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cls.report.ratings import describe_ratings
from fairseq_cls.report.tables import STYLES


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path, metavar="STUDY", help="the folder from fairseq-cls sheets")
    add("sheets", type=Path, nargs="*", metavar="SHEET", help="default: those in STUDY/sheets")
    add("--format", choices=[*STYLES, "json"], default="text")


def execute(args: Namespace) -> None:
    from fairseq_cls.scoring.human.tally import tally

    result = tally(args.study, args.sheets)
    if args.format == "json":
        print(json.dumps(result, indent=2, ensure_ascii=False))
    else:
        print(describe_ratings(result, args.format))
