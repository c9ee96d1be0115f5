"""Turn raw text into data folders for fairseq-train.

DATA is the student's data. DATA/teacher is the teacher's: every row with a source-language
summary, in the same vocabulary.

example:
  fairseq-cls prepare --source-lang zh --target-lang en --train train.jsonl --out data
"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cls.cli import arguments as shared
from fairseq_cls.errors import UserError
from fairseq_cls.files import unrecorded
from fairseq_cls.files.outputs import OutputFolder
from fairseq_cls.stages.settings import Settings

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DATA", help="the data folder")
    add("--overwrite", action="store_true", help="replace an earlier data folder")
    shared.add_corpus_arguments(parser, "doc_SRC, summary_SRC and summary_TGT")
    shared.add_size_arguments(parser)
    add("--teacher", type=Path, metavar="MODEL", help="use this model's vocabulary")
    add(
        "--sentencepiece-model",
        type=Path,
        metavar="FILE",
        help="use this tokenizer: alone, or with a stock checkpoint as --teacher",
    )
    shared.add_seed(parser, "of --triples")


def execute(args: Namespace) -> None:
    tokenizer = args.sentencepiece_model
    settings = Settings(**shared.common_settings(args), triples=args.triples)
    if args.vocab_size and (fixed := args.teacher or tokenizer or settings.backbone):
        raise UserError(f"The vocabulary is that of {fixed}. Leave out --vocab-size.")
    inputs = shared.inputs_from(args)
    # Bad data is refused before torch loads.
    inputs.corpus.splits(inputs.corpus.target_summary, keep=args.triples)

    from fairseq_cls.data.folder import DATA_FOLDER
    from fairseq_cls.recipes.data_folders import prepare

    given = [*inputs.paths, *settings.paths, *filter(None, [tokenizer])]
    out = OutputFolder(args.out, "data", given, unrecorded.data_files)
    out.check_whole(DATA_FOLDER, overwrite=args.overwrite)
    prepare(inputs, settings, tokenizer, out)
    logger.info("Wrote %s", args.out)
