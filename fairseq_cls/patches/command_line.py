"""A task's own defaults, and short errors, in fairseq's commands."""

import functools
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

from fairseq import options

from fairseq_cls.errors import UserError


class Defaults(NamedTuple):
    values: dict[str, Any]
    complete: Callable[[Namespace], None]
    """Sets those that depend on other flags."""


ChooseDefaults = Callable[[ArgumentParser, list[str] | None], Defaults | None]
"""From a command's parser and words. None leaves that command line alone."""


def install(choose: ChooseDefaults) -> None:
    parse = options.parse_args_and_arch

    @functools.wraps(parse)
    def parse_args_and_arch(
        parser: ArgumentParser,
        input_args: list[str] | None = None,
        parse_known: bool = False,
        suppress_defaults: bool = False,
        modify_parser: Callable[[ArgumentParser], None] | None = None,
    ) -> Any:
        if input_args is None:  # the program's own command line
            sys.excepthook = functools.partial(_show_briefly, sys.excepthook)
        if suppress_defaults or not (defaults := choose(parser, input_args)):
            return parse(parser, input_args, parse_known, suppress_defaults, modify_parser)

        def set_defaults(parser: ArgumentParser) -> None:
            parser.set_defaults(**defaults.values)
            if modify_parser:
                modify_parser(parser)

        parsed = parse(parser, input_args, parse_known, False, set_defaults)
        args = parsed[0] if parse_known else parsed
        if args.bf16 and "--tpu" not in (input_args or sys.argv):
            args.tpu = False  # fairseq takes --bf16 to mean a TPU
        defaults.complete(args)
        return parsed

    options.parse_args_and_arch = parse_args_and_arch


def _show_briefly(show: Callable[..., Any], kind: type, error: BaseException, trace: Any) -> None:
    if isinstance(error, UserError):
        print(f"error: {error}", file=sys.stderr)
    else:
        show(kind, error, trace)
