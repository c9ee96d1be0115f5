"""Print the path to give fairseq's --user-dir.

example:
  fairseq-train DATA --user-dir "$(fairseq-cls user-dir)" --criterion sinkhorn_kd --teacher MODEL
"""

from argparse import ArgumentParser, Namespace

from fairseq_cls.runs.commands import USER_DIR


def add_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def execute(args: Namespace) -> None:
    print(USER_DIR)
