"""ROUGE of two line-aligned files, exactly as files2rouge and ROUGE-1.5.5 give it, with no Perl.

Perl's rules count only ASCII letters and digits. For other text, use fairseq-cls score.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from fairseq_cls.cli.reporting import execute_reporting_errors
from fairseq_cls.errors import UserError
from fairseq_cls.scoring.files2rouge import run


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="files2rouge", description=__doc__)
    add = parser.add_argument
    add("reference", help="one reference a line")
    add("summary", help="one summary a line")
    add("-v", "--verbose", action="store_true", help="show the flags that take effect")
    add("-n", "--rouge_n", type=int, default=2, help="the longest n-gram (default: 2)")
    add("-nol", "--no_rouge_l", action="store_true", help="leave out ROUGE-L")
    add("-a", "--args", help="ROUGE-1.5.5's flags, in place of '-c 95 -r 1000 -n 2 -a'")
    add("-s", "--saveto", metavar="FILE", help="also write the scores there")
    add("-e", "--eos", default=".", help="the token that ends a sentence (default: .)")
    add("-m", "--stemming", action="store_true", help="refused: stemming is the default")
    add("-nm", "--no_stemming", action="store_true", help="do not stem")
    add("-ir", "--ignore_empty_reference", action="store_true", help="leave such pairs out")
    add("-is", "--ignore_empty_summary", action="store_true", help="leave such pairs out")
    return execute_reporting_errors(_execute, parser.parse_args(argv))


def _execute(args: Namespace) -> None:
    options = vars(args)
    if options.pop("stemming"):
        raise UserError("Stemming is the default, so leave out -m. To turn it off, pass -nm.")
    stemming = not options.pop("no_stemming")
    paths = options.pop("summary"), options.pop("reference")
    run(*paths, rouge_args=options.pop("args"), stemming=stemming, **options)
