"""Stands in for the package files2rouge, so that programs which import it need no Perl."""

from fairseq_cls.cli.files2rouge import main
from fairseq_cls.scoring.files2rouge import run

__all__ = ["main", "run"]
