"""Write blinded, shuffled rating sheets for a human evaluation.

tasks:
  best-worst  raters read a document and pick the best and the worst of its summaries
  questions   raters answer questions about a document from one summary alone

Send out STUDY/sheets/, and keep STUDY/key.json. "fairseq-cls ratings" reads the sheets back.

examples:
  fairseq-cls sheets best-worst --documents documents.txt --systems a=a.txt b=b.txt --out study
  fairseq-cls sheets questions --questions questions.jsonl --systems a=a.txt b=b.txt --out study
"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cls.cli import scoring_arguments as shared
from fairseq_cls.cli.arguments import COUNT, ONE_FILE, add_seed
from fairseq_cls.cli.reading_arguments import add_reading_arguments, reading_from
from fairseq_cls.defaults import BEST_WORST, QUESTIONS
from fairseq_cls.errors import UserError
from fairseq_cls.files.lines import aligned
from fairseq_cls.files.outputs import is_vacant, new_folder

logger = logging.getLogger(__name__)

_SAMPLES = 50


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("task", choices=(BEST_WORST, QUESTIONS))
    shared.add_systems(parser)
    add("--column", metavar="NAME", help="of a system's summaries in a table")
    add("--out", type=Path, required=True, metavar="STUDY", help="a new folder")
    shared.add_documents(parser, "best-worst: the documents to show")
    add("--samples", **COUNT, help=f"of those (default: {_SAMPLES})")
    add("--questions", **ONE_FILE, help="for that task: a table of line, question and answer")
    add("--raters", **COUNT, help="default: 3 for best-worst, and 2 for each system for questions")
    add_seed(parser, "of the sample and the order")
    add_reading_arguments(parser)


def execute(args: Namespace) -> None:
    from fairseq_cls.scoring.human import study

    prefers = args.task == BEST_WORST
    needed = "documents" if prefers else "questions"
    unused = ["questions"] if prefers else ["documents", "samples"]
    if not getattr(args, needed):
        raise UserError(f"{args.task} needs --{needed} FILE.")
    if extra := [name for name in unused if getattr(args, name)]:
        raise UserError(f"{args.task} takes no --{extra[0]}. Leave it out.")
    if not is_vacant(args.out):
        raise UserError(f"{args.out} exists, and may hold ratings. Choose another --out.")

    paths = shared.named_systems(args)
    files = [shared.read_summaries(args, path, args.column, None) for path in paths.values()]
    lines = list(aligned([each[:2] for each in (*files, *shared.read_documents(args))]))
    systems = {name: [line[index] for line in lines] for index, name in enumerate(paths)}
    if prefers:
        documents, samples = [line[-1] for line in lines], args.samples or _SAMPLES
        sheets = study.best_worst_sheets(
            documents, systems, raters=args.raters or 3, samples=samples, seed=args.seed
        )
    else:
        questions = study.read_questions(args.questions, len(lines), reading_from(args))
        raters = args.raters or 2 * len(systems)
        sheets = study.question_sheets(questions, systems, raters=raters, seed=args.seed)
    with new_folder(args.out) as draft:
        study.write_study(draft, args.task, list(systems), sheets)
    logger.info(
        "Wrote %d sheets of %d rows to %s. Keep %s from the raters.",
        *(len(sheets), len(sheets[0]), args.out / study.SHEETS, args.out / study.STUDY.file),
    )
