"""Rebuild a run's report.html, and the comparisons in its results.json.

The page is one file that needs no network. It has the scores with their intervals and paired
tests, sweeps, scores by source length, summaries, distances, training curves and the relay.

example:
  fairseq-cls report runs/zh-en
"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run folder")


def execute(args: Namespace) -> None:
    from fairseq_cls.report.page import write_report

    logger.info("Wrote %s", write_report(args.run))
