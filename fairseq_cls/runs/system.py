"""What a recipe returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import Splits


@dataclass(frozen=True)
class System:
    """A model that a recipe has planned, and what to judge it on."""

    model: Path
    document_column: str
    summary_column: str
    splits: Splits
    """Its training rows and, unless no row can validate it, its validation rows."""

    def rows(self, split: str) -> Rows:
        """Once the model exists, with all their text."""
        return self.splits[split]

    def details(self) -> dict[str, Any]:
        """Once the model exists, what else its results should say."""
        return {}

    def publish_extras(self, folder: Path) -> None:
        """Write what else the user should find beside the model."""
