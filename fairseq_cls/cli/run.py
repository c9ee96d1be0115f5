"""Train recipes on raw text, and score them.

recipes:
  monolingual  the teacher alone: document to summary in the source language
  ncls         the cross-lingual baseline: starts from the teacher, then cross-entropy only
  sinkhorn     as ncls, and also taught by a Sinkhorn divergence from the teacher's states

It writes RUN/RECIPE/model/, RUN/RECIPE/test.txt and RUN/results.json. Finished steps are
reused, so the same command carries on after an interruption.

example:
  fairseq-cls run ncls sinkhorn --source-lang zh --target-lang en \\
      --train train.jsonl --valid valid.jsonl --test test.jsonl --out runs/zh-en
"""

import logging
import math
import shutil
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from fairseq_cls.cli.arguments import add_corpus_arguments, add_seed, read_corpus, whole_number
from fairseq_cls.recipes.presets import PRESETS

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recipes", nargs="+", metavar="RECIPE")
    add("--out", type=Path, required=True, metavar="RUN", help="the run folder")
    add_corpus_arguments(parser)
    add("--teacher", type=Path, metavar="MODEL", help="an existing checkpoint or model folder")
    add(
        "--start-from",
        metavar="MODEL",
        help="the first weights of every model that is trained: a checkpoint, a model folder or "
        "'scratch' (default: students start from the teacher)",
    )
    add("--kd-weight", type=weight, metavar="W", help="the weight of the Sinkhorn term")
    add("--max-update", type=whole_number(1), metavar="N", help="a cap on every training step")
    add_seed(parser, "of training and of --triples")


def execute(args: Namespace) -> None:
    start = time.monotonic()
    corpus = read_corpus(args)

    from fairseq_cls.recipes.experiment import Settings
    from fairseq_cls.recipes.preparation import Limits
    from fairseq_cls.recipes.run import run_recipes
    from fairseq_cls.report.console import describe_run

    settings = Settings(
        preset=PRESETS[args.preset],
        limits=Limits(args.max_source_length, args.max_target_length),
        vocab_size=args.vocab_size,
        triples=args.triples,
        seed=args.seed,
        max_update=args.max_update,
        kd_weight=args.kd_weight,
        teacher=args.teacher,
        start_from=args.start_from,
    )
    run_recipes(args.recipes, corpus, settings, args.out)
    logger.info("Finished in %d min %02d s.\n", *divmod(time.monotonic() - start, 60))
    print(describe_run(args.out, args.recipes, _program()))


def weight(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError(f"{text} is out of range: give 0 or more")
    return float(text)


def _program() -> str:
    """How the user can call this command, also from an environment that is not activated."""
    script = Path(sys.executable).with_name("fairseq-cls")
    return str(script) if script.exists() and not shutil.which(script.name) else script.name
