"""The arguments of translation and of the relay."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from fairseq_cls.cli.arguments import OneFile, corpus_files, whole_number
from fairseq_cls.cli.reading_arguments import reading_from
from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.errors import UserError
from fairseq_cls.stages.settings import Translating


def add_translation_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "translation", "A direction is written as in en-zh. With none, a flag holds for both."
    ).add_argument
    add(
        "--parallel",
        type=Path,
        action=OneFile,
        metavar="FILE",
        help="train translators on the columns TGT and SRC",
    )
    add(
        "--translator",
        action="append",
        default=[],
        metavar="[FROM-TO=]MODEL",
        help="a Hugging Face name or folder, a model folder or a checkpoint",
    )
    add(
        "--translator-prefix",
        action="append",
        default=[],
        metavar="[FROM-TO=]TEXT",
        help="a Hugging Face model's prompt",
    )
    add(
        "--translations",
        type=Path,
        action=OneFile,
        metavar="FILE",
        help="your own into SRC, one for each row of --train: lines of text, or a table with "
        "doc_SRC. The translator then only aligns them",
    )


def add_translation_beam(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--translation-beam", type=whole_number(1), metavar="N", help="default: the preset's"
    )


def add_relay_choice(parser: ArgumentParser, text: str) -> None:
    parser.add_argument("--relay", choices=("top", "dense"), help=text)


def add_relay_arguments(parser: ArgumentParser) -> None:
    add_relay_choice(parser, "relay the teacher's top positions (default), or the dense product")
    add = parser.add_argument
    add("--relay-k", type=whole_number(1), metavar="K", help="how many positions (default: 4)")
    add(
        "--attention-layer",
        type=whole_number(1),
        metavar="N",
        help="the decoder layer whose attention is taught (default: the last)",
    )


def inputs_from(args: Namespace) -> Inputs:
    languages, headers = (args.source_lang, args.target_lang), dict(args.column)
    return Inputs(
        *languages,
        corpus_files(args),
        headers,
        reading_from(args),
        args.parallel,
        args.translations,
    )


def translating_from(args: Namespace) -> Translating:
    source, target = args.source_lang, args.target_lang
    directions = {f"{source}-{target}": source, f"{target}-{source}": target}
    for text in args.translator:
        label, equals, _ = text.partition("=")
        if equals and label in directions:
            continue
        if equals and re.fullmatch(r"[\w-]+", label) and not Path(text).exists():
            raise UserError(
                f"--translator {label}= is no direction here. Use {' or '.join(directions)}."
            )
        if args.parallel:
            raise UserError(
                "--translator is not allowed with --parallel, unless it names its direction, as "
                f"in --translator {target}-{source}=MODEL."
            )
    translators, prefixes = (
        _by_language(texts, directions) for texts in (args.translator, args.translator_prefix)
    )
    if prefixes and not prefixes.keys() & translators.keys():
        raise UserError(
            "--translator-prefix is the prompt of a --translator. Give one, or neither."
        )
    return Translating(translators, prefixes, args.translation_beam)


def _by_language(texts: Sequence[str], directions: dict[str, str]) -> dict[str, str]:
    """By the language that is read. One that names its direction overrules one that does not."""
    plain, named = {}, {}
    for text in texts:
        label, equals, value = text.partition("=")
        if equals and label in directions:
            named[directions[label]] = value
        else:
            plain = dict.fromkeys(directions.values(), text)
    return plain | named
