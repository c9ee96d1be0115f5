"""A model folder that holds a summarizer, and a translator to run before or after it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fairseq_cls.errors import UserError
from fairseq_cls.models.folder import MODEL_FOLDER
from fairseq_cls.models.search import Decoding
from fairseq_cls.models.seq2seq.blueprint import Blueprint
from fairseq_cls.models.seq2seq.library_folder import LIBRARY_FOLDER, write_search

SUMMARIZER, TRANSLATOR = "summarizer", "translator"
"""The two subfolders."""


@dataclass(frozen=True)
class Pipeline:
    translates_first: bool
    source_lang: str
    target_lang: str
    beam: int
    prefix: str | None = None
    """The last two are the translator's."""

    def write(self, folder: Path) -> None:
        MODEL_FOLDER.write(folder, {"pipeline": asdict(self)})

    @classmethod
    def read(cls, folder: Path) -> "Pipeline | None":
        config = MODEL_FOLDER.read(folder) if MODEL_FOLDER.is_in(folder) else {}
        try:
            return cls(**config["pipeline"]) if "pipeline" in config else None
        except TypeError as error:
            path = folder / MODEL_FOLDER.file
            raise UserError(f"{path} is damaged ({error}). Restore it.") from None


def change_decoding(folder: Path, changes: Mapping[str, Any]) -> None:
    """Of a model folder's summarizer."""
    if Pipeline.read(folder):
        folder /= SUMMARIZER
    config = MODEL_FOLDER.read(folder)
    content = {key: value for key, value in config.items() if key not in ("format", "version")}
    MODEL_FOLDER.write(folder, {**content, "decoding": (search := config["decoding"] | changes)})
    if blueprint := Blueprint.of(config["network"]):
        longest = config["target"]["max_length"]
        write_search(folder / LIBRARY_FOLDER, blueprint, Decoding(**search), longest)
