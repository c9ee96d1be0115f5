"""Draw how the teacher's attention is relayed to the student, for one example.

FOLDER is a run with a taught zero-shot recipe, whose settings are used, or a data folder from
backtranslate, which needs --teacher and --student.

examples:
  fairseq-cls relay runs/zero-shot --line 12 --output relay.png
  fairseq-cls relay data --teacher teacher.pt --student student.pt --output relay.svg
"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from fairseq_cls.cli.arguments import COUNT
from fairseq_cls.cli.zero_shot_arguments import add_relay_arguments
from fairseq_cls.defaults import RELAY_K
from fairseq_cls.errors import UserError
from fairseq_cls.files.outputs import check_output_file
from fairseq_cls.files.storage import new_file
from fairseq_cls.runs.results import read_results, relay_arguments

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="a run folder or a data folder")
    add("--output", type=Path, required=True, metavar="FILE", help="a .png, .pdf or .svg file")
    add("--line", **COUNT, help="of your file (default: the first)")
    add("--split", choices=("train", "valid"), default="train", help="default: train")
    add("--recipe", metavar="RECIPE", help="of a run (default: gen-attn, or the one it has)")
    add("--teacher", type=Path, metavar="MODEL", help="a checkpoint or a model folder")
    add("--student", type=Path, metavar="MODEL", help="a checkpoint or a model folder")
    add_relay_arguments(parser)
    add("--font", type=Path, metavar="FILE", help="for letters that no installed font has")


def execute(args: Namespace) -> None:
    if args.output.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise UserError(f"--output {args.output} must end in .png, .pdf or .svg.")
    inputs = filter(None, [args.font, args.teacher, args.student])
    check_output_file(args.output, "--output", inputs)
    given = {"teacher": args.teacher, "student": args.student}
    given |= {"k": args.relay_k, "layer": args.attention_layer}
    arguments = _defaults(args.folder, args.recipe) | {k: v for k, v in given.items() if v}
    if args.relay:
        arguments["dense"] = args.relay == "dense"
    if "teacher" not in arguments or "student" not in arguments:
        raise UserError(
            f"{args.folder} is not a finished run. Give one, or a data folder with --teacher and "
            "--student."
        )

    from fairseq_cls.inference.relay import trace_relay
    from fairseq_cls.report.relay import draw_relay

    example = trace_relay(**arguments, split=args.split, line=args.line)
    with new_file(args.output) as out:
        draw_relay(example, out, args.output.suffix[1:].lower(), args.font)
    logger.info("Wrote %s", args.output)


def _defaults(folder: Path, recipe: str | None) -> dict[str, Any]:
    """For `trace_relay`: a run's data, models and settings, or a data folder with no models."""
    if not (results := read_results(folder)):
        return {"data": folder, "k": RELAY_K, "layer": None, "dense": False}
    taught = sorted(name for name, result in results.items() if result.get("relay"))
    if not taught or (recipe and recipe not in taught):
        fix = f"Choose from {', '.join(taught)}." if taught else "Run gen-attn first."
        raise UserError(f"{folder} has no {recipe or 'recipe'} with a zero-shot teacher. {fix}")
    return relay_arguments(folder, results[recipe or taught[0]])
