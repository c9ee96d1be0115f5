"""Turn raw text into data folders for fairseq-train.

DATA is the student's data. DATA/teacher is the teacher's: every row with a source-language
summary, in the same vocabulary.

example:
  fairseq-cls prepare --source-lang zh --target-lang en --train train.jsonl --out data
"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cls.cli.arguments import (
    add_corpus_arguments,
    add_seed,
    add_size_arguments,
    chosen_backbone,
    corpus_files,
)
from fairseq_cls.cli.reading_arguments import reading_from
from fairseq_cls.corpus.splits import Corpus
from fairseq_cls.errors import UserError
from fairseq_cls.files import unrecorded
from fairseq_cls.files.outputs import OutputFolder
from fairseq_cls.files.tables.aligned_files import table_files
from fairseq_cls.recipes.presets import PRESETS, for_fine_tuning
from fairseq_cls.text.vocabulary import Vocabulary, learn_vocabulary

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DATA", help="the data folder")
    add("--overwrite", action="store_true", help="replace an earlier data folder")
    add_corpus_arguments(parser, "doc_SRC, summary_SRC and summary_TGT")
    add_size_arguments(parser)
    add("--teacher", type=Path, metavar="MODEL", help="use this model's vocabulary")
    add(
        "--sentencepiece-model",
        type=Path,
        metavar="FILE",
        help="use this tokenizer: alone, or with a stock checkpoint as --teacher",
    )
    add_seed(parser, "of --triples")


def execute(args: Namespace) -> None:
    pretrained = chosen_backbone(args, args.teacher or args.sentencepiece_model)
    if args.vocab_size and (fixed := args.teacher or args.sentencepiece_model or pretrained):
        raise UserError(f"The vocabulary is that of {fixed}. Leave out --vocab-size.")
    languages, headers = (args.source_lang, args.target_lang), dict(args.column)
    corpus = Corpus(*languages, corpus_files(args), headers, reading_from(args))
    student = corpus.splits(corpus.target_summary, keep=args.triples, seed=args.seed)
    has_teacher_rows = corpus.has(corpus.source_summary)
    teacher = corpus.splits(corpus.source_summary) if has_teacher_rows else None

    from fairseq_cls.data.codec import read_sentencepiece
    from fairseq_cls.data.folder import DATA_FOLDER
    from fairseq_cls.models.backbone import open_backbone
    from fairseq_cls.models.pretrained_encoder import EncoderBackbone
    from fairseq_cls.models.seq2seq.fit import pretrained_of
    from fairseq_cls.stages import preparation
    from fairseq_cls.store.opening import open_model

    models = (Path(name) for name in (args.teacher, args.sentencepiece_model, pretrained) if name)
    inputs = [*table_files(*args.train, args.valid, args.test), *models]
    out = OutputFolder(args.out, "data", inputs, unrecorded.data_files)
    out.check_whole(DATA_FOLDER, overwrite=args.overwrite)
    corpus.log_counts()
    backbone = open_backbone(pretrained) if pretrained else None
    given = open_model(args.teacher, args.source_lang) if args.teacher else None
    given = given and given.with_tokenizer(args.sentencepiece_model)
    preset = PRESETS[args.preset]
    if whole := pretrained_of(backbone or given):
        whole.check(dict(zip(corpus.columns, corpus.training_text(), strict=True)))
        preset = for_fine_tuning(preset, whole.blueprint.family.lr)
    limits = preparation.Limits(args.max_source_length, args.max_target_length)
    if given:
        codecs = limits.for_model(given)
    elif args.sentencepiece_model:
        model = read_sentencepiece(args.sentencepiece_model)
        codecs = limits.for_vocabulary(Vocabulary.from_sentencepiece(model), preset)
    elif backbone:
        if isinstance(backbone, EncoderBackbone):
            backbone.warn_of_lost_marks(corpus.training_text())
        codecs = limits.for_vocabulary(backbone.vocabulary, preset, backbone)
    else:
        logger.info("Learning the vocabulary")
        vocabulary = learn_vocabulary(corpus.training_text(), args.vocab_size or preset.vocab_size)
        codecs = limits.for_vocabulary(vocabulary, preset)

    with out.writing() as draft:
        logger.info("The student's data: %s training rows", f"{len(student['train']):,}")
        preparation.write_data_folder(draft, student, preparation.student_roles(corpus), codecs)
        if teacher:
            logger.info("The teacher's data: %s training rows", f"{len(teacher['train']):,}")
            (draft / "teacher").mkdir()
            roles = preparation.teacher_roles(corpus)
            preparation.write_data_folder(draft / "teacher", teacher, roles, codecs)
    logger.info("Wrote %s", args.out)
