"""Arguments that several commands share."""

import math
import re
from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fairseq_cls.cli.reading_arguments import add_reading_arguments
from fairseq_cls.errors import UserError
from fairseq_cls.recipes.presets import PRESETS


class OneFile(Action):
    """argparse would keep the last, and drop the others with no word."""

    def __call__(self, parser: Any, args: Namespace, value: Any, flag: str | None = None) -> None:
        if (first := getattr(args, self.dest)) not in (None, value):
            raise ArgumentError(self, f"it takes one file, and has {first} and {value}. Give one.")
        setattr(args, self.dest, value)


def whole_number(lowest: int, highest: float = math.inf) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not lowest <= int(text) <= highest:
            allowed = f"{lowest} or more" if highest == math.inf else f"{lowest} to {highest}"
            raise ArgumentTypeError(f"{text} is out of range: give {allowed}")
        return int(text)

    return number


def language(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", text):
        raise ArgumentTypeError(f"{text!r} is not a language code such as en or zh")
    return text


def add_seed(parser: ArgumentParser, text: str) -> None:
    seed = whole_number(0, 2**31 - 1)
    parser.add_argument("--seed", type=seed, default=1, metavar="N", help=f"{text} (default: 1)")


def add_engine(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--engine",
        choices=("fairseq", "ctranslate2", "int8"),
        help="what decodes; int8 is CTranslate2 with rounded weights (default: on a CPU, "
        "ctranslate2 if that is installed)",
    )


def add_corpus_arguments(parser: ArgumentParser, columns: str, *, for_run: bool = False) -> None:
    """run has test sets of its own, and recipes that train nothing."""
    add = parser.add_argument_group(
        "corpus",
        f"A FILE is a table. Its columns are {columns}.",
    ).add_argument
    add("--source-lang", type=language, required=True, metavar="SRC", help="of the documents")
    add("--target-lang", type=language, required=True, metavar="TGT", help="of the summaries")
    add(
        "--train",
        type=Path,
        action="append",
        required=not for_run,
        metavar="FILE",
        help="may be repeated",
    )
    add(
        "--valid",
        type=Path,
        action=OneFile,
        metavar="FILE",
        help="default: 5%% of --train, at most 1,000 rows",
    )
    if not for_run:
        add("--test", type=Path, action=OneFile, metavar="FILE")
    add(
        "--column",
        type=_renaming,
        action="append",
        default=[],
        metavar="COLUMN=HEADER",
        help="read a column from another header, as in doc_zh=body; may be repeated",
    )
    add_reading_arguments(parser)


def add_size_arguments(parser: ArgumentParser, *, triples: bool = True) -> None:
    add = parser.add_argument_group("size").add_argument
    if triples:
        add("--triples", type=whole_number(1), metavar="N", help="cross-lingual rows to train on")
    add("--preset", choices=PRESETS, default="tiny", help="default: tiny")
    add(
        "--backbone",
        metavar="NAME",
        help="a pretrained encoder, or a whole T5, BART, M2M or their kin, by Hugging Face name "
        "or folder (default: the preset's, if any)",
    )
    add("--vocab-size", type=whole_number(1), metavar="N", help="default: the preset's")
    for side, text in (("source", "documents"), ("target", "summaries")):
        add(
            f"--max-{side}-length",
            type=whole_number(2),
            metavar="N",
            help=f"truncate {text} to N pieces (default: the preset's, or the given model's)",
        )


def corpus_files(args: Namespace) -> dict[str, list[Path]]:
    others = {split: [path] for split in ("valid", "test") if (path := getattr(args, split, None))}
    return {"train": args.train or [], **others}


def chosen_backbone(args: Namespace, given: object) -> str | None:
    """`given` is what already fixes the vocabulary, if anything does."""
    if given and args.backbone:
        raise UserError(f"The vocabulary is that of {given}. Leave out --backbone.")
    return None if given else args.backbone or PRESETS[args.preset].backbone


def common_settings(args: Namespace) -> dict[str, Any]:
    """The fields of `Settings` that have no default."""
    names = ("max_source_length", "max_target_length", "vocab_size", "seed", "max_update")
    start = getattr(args, "start_from", None)
    return {
        "preset": PRESETS[args.preset],
        "teacher": args.teacher,
        "engine": args.engine,
        "backbone": chosen_backbone(args, args.teacher or (start != "scratch" and start)),
        **{name: getattr(args, name) for name in names},
    }


def _renaming(text: str) -> tuple[str, str]:
    column, _, header = text.partition("=")
    if not header:
        raise ArgumentTypeError(f"{text!r} is not COLUMN=HEADER, as in doc_zh=body")
    return column, header
