"""Cross-lingual summarization with fairseq.

Importing this package is instant: torch and fairseq load only when something needs them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairseq_cls.errors import UserError
from fairseq_cls.version import __version__

if TYPE_CHECKING:
    from fairseq_cls.files.documents.opening import read_document
    from fairseq_cls.inference.summarizer import Summarizer

__all__ = ["Summarizer", "UserError", "__version__", "read_document"]
_MODULES = {"Summarizer": "inference.summarizer", "read_document": "files.documents.opening"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
