"""Cross-lingual summarization with fairseq.

Importing this package is instant: torch and fairseq load only when something needs them.
"""

from typing import TYPE_CHECKING

from fairseq_cls.errors import UserError
from fairseq_cls.version import __version__

if TYPE_CHECKING:
    from fairseq_cls.inference.summarizer import Summarizer

__all__ = ["Summarizer", "UserError", "__version__"]


def __getattr__(name: str) -> "type[Summarizer]":
    if name == "Summarizer":
        from fairseq_cls.inference.summarizer import Summarizer

        return Summarizer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
