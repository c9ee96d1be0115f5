"""Write the demo corpus: synthetic Chinese and English news briefs.

example:
  fairseq-cls demo --out runs/demo/corpus
"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cls.cli.arguments import add_seed
from fairseq_cls.corpus.demo import write_demo

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    add_seed(parser, "of the generator")


def execute(args: Namespace) -> None:
    write_demo(args.out, args.seed)
    logger.info("Wrote the demo corpus to %s. It is synthetic: none of it is real news.", args.out)
