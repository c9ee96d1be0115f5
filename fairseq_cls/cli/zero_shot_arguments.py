"""The arguments of back-translation and of the relay."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_cls.cli.arguments import corpus_files, whole_number
from fairseq_cls.corpus.monolingual import MonolingualCorpus
from fairseq_cls.corpus.parallel import ParallelText, read_translations
from fairseq_cls.errors import UserError
from fairseq_cls.recipes.settings import Translating


def add_translation_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("back-translation, from TGT to SRC")
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "--parallel",
        type=Path,
        metavar="FILE",
        help="train a translator on the columns TGT and SRC",
    )
    add(
        "--translator",
        metavar="MODEL",
        help="a Hugging Face name or folder, a model folder or a checkpoint",
    )
    add = group.add_argument
    add(
        "--translations",
        type=Path,
        metavar="FILE",
        help="your own, one for each row of --train: lines of text, or JSON Lines with doc_SRC. "
        "The translator then only aligns them",
    )
    add("--translator-prefix", metavar="TEXT", help="a Hugging Face model's prompt")
    add("--translation-beam", type=whole_number(1), metavar="N", help="default: the preset's")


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


def read_monolingual_corpus(args: Namespace) -> MonolingualCorpus:
    languages = args.source_lang, args.target_lang
    return MonolingualCorpus(*languages, corpus_files(args), dict(args.column))


def read_translating(args: Namespace, corpus: MonolingualCorpus) -> Translating:
    if args.translator_prefix is not None and not args.translator:
        raise UserError(
            "--translator-prefix is the prompt of a --translator. Give one, or neither."
        )
    languages = corpus.target_lang, corpus.source_lang
    return Translating(
        parallel=args.parallel and ParallelText(args.parallel, *languages, corpus.headers),
        translator=args.translator,
        prefix=args.translator_prefix,
        translations=args.translations and read_translations(args.translations, corpus),
        beam=args.translation_beam,
    )
