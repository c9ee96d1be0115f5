"""Read filled rating sheets: each system's preference or share correct, and Fleiss' kappa.

example:
  fairseq-cls ratings study
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cls.cli.arguments import add_format, print_result
from fairseq_cls.report.evaluations import describe_ratings


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path, metavar="STUDY", help="the folder from fairseq-cls sheets")
    add("sheets", type=Path, nargs="*", metavar="SHEET", help="default: those in STUDY/sheets")
    add_format(parser)


def execute(args: Namespace) -> None:
    from fairseq_cls.scoring.human.tally import tally

    print_result(tally(args.study, args.sheets), args.format, describe_ratings)
