"""The arguments of translation and of the relay."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from fairseq_cls.cli.arguments import COUNT, ONE_FILE, REPEATED
from fairseq_cls.defaults import RELAY_K, RELAYS
from fairseq_cls.errors import UserError
from fairseq_cls.stages.settings import Translating


def add_translation_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "translation", "A direction is written as in en-zh. With none, a flag holds for both."
    ).add_argument
    add("--parallel", **ONE_FILE, help="train translators on the columns TGT and SRC")
    add(
        "--translator",
        **REPEATED,
        metavar="[FROM-TO=]MODEL",
        help="a Hugging Face name or folder, a model folder or a checkpoint",
    )
    add(
        "--translator-prefix",
        **REPEATED,
        metavar="[FROM-TO=]TEXT",
        help="a pretrained one's prompt",
    )
    add(
        "--translations",
        **ONE_FILE,
        help="your own into SRC, one for each row of --train: lines of text, or a table with "
        "doc_SRC. The translator then only aligns them",
    )


def add_translation_beam(parser: ArgumentParser) -> None:
    parser.add_argument("--translation-beam", **COUNT, help="default: the preset's")


def add_relay_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--relay", choices=RELAYS, help="the teacher's top positions (default), or all of them")
    add("--relay-k", **COUNT, help=f"how many top positions (default: {RELAY_K})")
    add("--attention-layer", **COUNT, help="the decoder layer that is taught (default: the last)")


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
    translators = _by_language(args.translator, directions)
    prefixes = _by_language(args.translator_prefix, directions)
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
