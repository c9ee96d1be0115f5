"""What a user sees of a command: messages above its progress bars, and errors in one line."""

import io
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Callable

from tqdm import tqdm

from fairseq_cls.errors import UserError, disk_full, is_disk_full, is_out_of_memory
from fairseq_cls.stopping import STOPPED, Stopped


def execute_reporting_errors(execute: Callable[[Namespace], None], args: Namespace) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever a cluster's locale is
    logger, handler = logging.getLogger("fairseq_cls"), _AboveProgressBars()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        execute(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as after "| head"
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if not (said := _message(error, args)):
            raise
        print(f"error: {said}", file=sys.stderr)
        return 1
    except Stopped:
        print("Stopped. The same command carries on.", file=sys.stderr)
        return STOPPED
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
    return 0


def _message(error: Exception, args: Namespace) -> object:
    """None for a fault of ours, which deserves its traceback."""
    if is_disk_full(error):
        given = vars(args)
        return disk_full(given.get("out") or given.get("output") or "the output")
    if is_out_of_memory(error):
        return "Out of memory. Free some, or use a smaller model or fewer rows."
    return error if isinstance(error, UserError | OSError) else None


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)
