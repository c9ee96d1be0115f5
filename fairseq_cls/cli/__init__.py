"""The `fairseq-cls` command: arguments in, text out.

Commands import torch and fairseq only as they run, so that --help and scoring answer at once.
"""

import io
import logging
import os
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence

from tqdm import tqdm

from fairseq_cls import __version__
from fairseq_cls.cli import demo, export, prepare, run, score, summarize, user_dir
from fairseq_cls.errors import UserError

_COMMANDS = (run, prepare, export, summarize, score, demo, user_dir)


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever a cluster's locale is
    logger, handler = logging.getLogger("fairseq_cls"), _AboveProgressBars()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        args.execute(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as after "| head"
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="fairseq-cls",
        description="Summarize documents in another language.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        description = module.__doc__ or ""
        command = commands.add_parser(
            module.__name__.rpartition(".")[2].replace("_", "-"),
            help=description.partition("\n")[0],
            description=description,
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.set_defaults(execute=module.execute)
    return parser


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)
