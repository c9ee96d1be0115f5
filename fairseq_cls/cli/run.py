"""Train recipes on raw text, and score them.

supervised recipes, from doc_SRC, summary_SRC and summary_TGT:
  monolingual         the teacher alone: document to summary in the source language
  ncls                the baseline: starts from the teacher, then cross-entropy only
  sinkhorn            as ncls, and also taught by a Sinkhorn divergence from the teacher's states

zero-shot recipes, from doc_TGT, summary_TGT and --parallel or --translator:
  monolingual-target  the teacher alone: document to summary in the target language
  pseudo-source       the baseline: cross-entropy on back-translated documents
  teach-generation    learns the teacher's word distributions instead
  teach-attention     as pseudo-source, and also learns where the teacher attends
  gen-attn            learns both from the teacher

It writes RUN/RECIPE/model/, RUN/RECIPE/test.txt and RUN/results.json. Finished steps are
reused, so the same command carries on after an interruption.

examples:
  fairseq-cls run ncls sinkhorn --source-lang zh --target-lang en \\
      --train train.jsonl --valid valid.jsonl --test test.jsonl --out runs/zh-en
  fairseq-cls run gen-attn --source-lang zh --target-lang en \\
      --train english.jsonl --parallel parallel.jsonl --out runs/zero-shot
"""

import logging
import math
import shutil
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from fairseq_cls.cli.arguments import (
    add_corpus_arguments,
    add_seed,
    common_settings,
    read_corpus,
    whole_number,
)
from fairseq_cls.cli.zero_shot_arguments import (
    add_relay_arguments,
    add_translation_arguments,
    read_monolingual_corpus,
    read_translating,
)
from fairseq_cls.recipes.methods import SUPERVISED, ZERO_SHOT, check_recipes
from fairseq_cls.recipes.settings import Relaying, Settings, Translating

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recipes", nargs="+", metavar="RECIPE")
    add("--out", type=Path, required=True, metavar="RUN", help="the run folder")
    add_corpus_arguments(parser, "those of the recipes")
    add_translation_arguments(parser)
    add("--teacher", type=Path, metavar="MODEL", help="an existing checkpoint or model folder")
    add(
        "--start-from",
        metavar="MODEL",
        help="the first weights of every model that is trained: a checkpoint, a model folder or "
        "'scratch' (default: students start from the teacher)",
    )
    add("--kd-weight", type=weight, metavar="W", help="the weight of the Sinkhorn term")
    add(
        "--generation-weight",
        type=share,
        metavar="LAMBDA",
        help="the attention term gets 1 minus this (default: 0.3)",
    )
    add_relay_arguments(parser)
    add("--max-update", type=whole_number(1), metavar="N", help="a cap on every training step")
    add_seed(parser, "of training and of --triples")


def execute(args: Namespace) -> None:
    start = time.monotonic()
    check_recipes(args.recipes)
    corpus = read_corpus(args) if SUPERVISED.keys() & args.recipes else None
    monolingual = read_monolingual_corpus(args) if ZERO_SHOT.keys() & args.recipes else None
    settings = Settings(
        **common_settings(args),
        triples=args.triples,
        kd_weight=args.kd_weight,
        start_from=args.start_from,
        translating=read_translating(args, monolingual) if monolingual else Translating(),
        relaying=Relaying(
            args.relay == "dense", args.generation_weight, args.relay_k, args.attention_layer
        ),
    )
    if args.triples and not corpus:
        logger.warning("--triples has no effect: zero-shot recipes use no cross-lingual row.")

    from fairseq_cls.recipes.run import run_recipes
    from fairseq_cls.report.console import describe_run

    run_recipes(args.recipes, corpus, monolingual, settings, args.out)
    logger.info("Finished in %d min %02d s.\n", *divmod(time.monotonic() - start, 60))
    print(describe_run(args.out, args.recipes, _program()))


def weight(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError(f"{text} is out of range: give 0 or more")
    return float(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f"{text} is out of range: give 0 to 1")
    return float(text)


def _program() -> str:
    """How the user can call this command, also from an environment that is not activated."""
    script = Path(sys.executable).with_name("fairseq-cls")
    return str(script) if script.exists() and not shutil.which(script.name) else script.name
