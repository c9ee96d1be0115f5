"""Make a zero-shot student's data from target-language documents and summaries.

Each doc_TGT is translated into SRC sentence by sentence, and aligned with its translation.
DATA is the student's data, for fairseq-train --criterion gen_attn_teach. DATA/teacher is the
teacher's. The same command carries on after an interruption.

examples:
  fairseq-cls backtranslate --source-lang zh --target-lang en --train train.jsonl \\
      --parallel parallel.jsonl --out data
  fairseq-cls backtranslate --source-lang fr --target-lang en --train train.jsonl \\
      --translator google-t5/t5-small --out data
"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cls.cli import arguments as shared
from fairseq_cls.cli import zero_shot_arguments as zero_shot
from fairseq_cls.defaults import RELAYS
from fairseq_cls.files import unrecorded
from fairseq_cls.files.outputs import OutputFolder
from fairseq_cls.report.console import describe_back_translation
from fairseq_cls.stages.settings import Settings

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DATA", help="the data folder")
    add("--overwrite", action="store_true", help="replace an earlier data folder")
    shared.add_corpus_arguments(parser, "doc_TGT and summary_TGT")
    shared.add_size_arguments(parser, triples=False)
    zero_shot.add_translation_arguments(parser)
    zero_shot.add_translation_beam(parser)
    shared.add_engine(parser)
    add("--teacher", type=Path, metavar="MODEL", help="use this TGT summarizer's vocabulary")
    add("--relay", choices=RELAYS, help="'dense' also stores the translator's whole attention")
    add("--max-update", **shared.COUNT, help="a cap on the translator's training")
    shared.add_seed(parser, "of the translator's training")


def execute(args: Namespace) -> None:
    inputs = shared.inputs_from(args)
    common = shared.common_settings(args)
    settings = Settings(**common, translating=zero_shot.translating_from(args))
    inputs.read_now(zero_shot=True)

    from fairseq_cls.data.folder import DATA_FOLDER
    from fairseq_cls.recipes.data_folders import back_translate

    out = OutputFolder(args.out, "data", [*inputs.paths, *settings.paths], unrecorded.data_files)
    out.check_whole(DATA_FOLDER, overwrite=args.overwrite)
    print(describe_back_translation(back_translate(inputs, settings, out, args.relay == "dense")))
    logger.info("Wrote %s", args.out)
