"""Arguments and files that the evaluating commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path

from fairseq_cls.cli.arguments import language
from fairseq_cls.cli.reading_arguments import add_reading_arguments, reading_from
from fairseq_cls.errors import UserError
from fairseq_cls.scoring.corpus import warn_if_perl
from fairseq_cls.scoring.scorer import PROTOCOLS, TOKENIZERS, Scorer
from fairseq_cls.tables.columns import Column
from fairseq_cls.text.lines import aligned

File = tuple[Path, Sequence[str]]


def add_scoring_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--lang", type=language, required=True, help="of the summaries; English is stemmed")
    add(
        "--references",
        type=Path,
        nargs="+",
        action="extend",
        required=True,
        metavar="FILE",
        help="one file for each reference of an example",
    )
    add("--column", metavar="NAME", help="of the references in a table (default: summary_LANG)")
    add = parser.add_argument_group("settings").add_argument
    add("--protocol", choices=PROTOCOLS, help="the settings of a published evaluation")
    add(
        "--tokenizer",
        choices=TOKENIZERS,
        help="unicode (the default): words, or characters in Chinese and Japanese; jieba: Chinese "
        "words; perl: ASCII letters and digits only, as ROUGE-1.5.5",
    )
    add("--vocabulary", metavar="NAME", help="count WordPieces: a Hugging Face name, or a file")
    add("--no-stem", dest="stem", action="store_false", help="do not stem English")
    add("--no-split", dest="split", action="store_false", help="ROUGE-L takes a line as a sentence")
    add(
        "--best-reference", action="store_true", help="keep the best recall; do not pool references"
    )
    add_reading_arguments(parser)


def add_systems(
    parser: ArgumentParser, kind: str = "FILE", text: str = "each system's summaries"
) -> None:
    parser.add_argument(
        "--systems",
        type=named_file,
        nargs="+",
        action="extend",
        required=True,
        metavar=f"[NAME=]{kind}",
        help=text,
    )


def add_documents(parser: ArgumentParser, text: str) -> None:
    parser.add_argument("--documents", type=Path, metavar="FILE", help=text)
    parser.add_argument("--document-column", metavar="NAME", help="of --documents in a table")


def scorer_from(args: Namespace) -> Scorer:
    switches = {name: getattr(args, name) for name in ("stem", "split", "best_reference")}
    return Scorer.configure(args.lang, args.protocol, args.tokenizer, args.vocabulary, **switches)


def named_systems(args: Namespace) -> dict[str, Path]:
    names = [name for name, _ in args.systems]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"Two systems are called {repeated[0]}. Name them with NAME=FILE.")
    return dict(args.systems)


def read_systems(args: Namespace, default_column: str | None) -> dict[str, File]:
    return {
        name: (path, list(Column(path, reading_from(args), None, default=default_column)))
        for name, path in named_systems(args).items()
    }


def read_documents(args: Namespace) -> list[File]:
    """One file, or none if --documents was not given."""
    if not args.documents:
        return []
    header, flag = args.document_column, "--document-column"
    column = Column(args.documents, reading_from(args), header, default=None, flag=flag)
    return [(args.documents, list(column))]


def read_examples(
    args: Namespace, scorer: Scorer, summaries: Sequence[File], others: Sequence[File] = ()
) -> tuple[list[list[str]], list[tuple[str, ...]]]:
    """Each line's references, and the lines of each of `summaries` and `others`, all aligned."""
    default, reading = f"summary_{args.lang}", reading_from(args)
    files = [
        (path, Column(path, reading, args.column, default=default, references=True).columns())
        for path in args.references
    ]
    wanted = [(path, columns[0]) for path, columns in files]
    wanted += [(path, texts) for path, columns in files for texts in columns[1:]]
    lines = list(aligned([*summaries, *others, *wanted]))
    if not lines:
        raise UserError(f"{summaries[0][0]} is empty. Give one summary a line.")
    references = [[text for text in line[-len(wanted) :] if text.strip()] for line in lines]
    if [] in references:
        raise UserError(
            f"{args.references[0]}, line {references.index([]) + 1}: the reference is empty. "
            "Fill it in, or remove that line from every file."
        )
    warn_if_perl(scorer, dict([*summaries, *wanted]))
    return references, list(zip(*lines, strict=True))[: -len(wanted)]


def named_file(text: str) -> tuple[str, Path]:
    name, equals, path = text.partition("=")
    if not equals or Path(text).exists():
        return text, Path(text)
    if not (name and path):
        raise ArgumentTypeError(f"{text!r} is not NAME=FILE")
    return name, Path(path).expanduser()
