"""A model folder that holds a summarizer, and a translator to run before or after it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from fairseq_cls.data.codec import Codec
from fairseq_cls.errors import UserError
from fairseq_cls.files.storage import check_kinds
from fairseq_cls.models.decoding import Decoding
from fairseq_cls.models.kinds import kind_of
from fairseq_cls.store.folder import MODEL_FOLDER, check_integrity, integrity_entry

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
        config = {"pipeline": asdict(self), **integrity_entry(folder, TRANSLATOR)}
        MODEL_FOLDER.write(folder, config)

    @classmethod
    def read(cls, folder: Path) -> "Pipeline | None":
        config = MODEL_FOLDER.read(folder) if MODEL_FOLDER.is_in(folder) else {}
        try:
            if "pipeline" not in config:
                return None
            pipeline = cls(**config["pipeline"])
            check_kinds(config["pipeline"], **{each.name: each.type for each in fields(cls)})
            return pipeline
        except TypeError as error:
            path = folder / MODEL_FOLDER.file
            raise UserError(f"{path} is damaged ({error}). Restore it.") from None


def translator_of(folder: Path) -> Path:
    """The folder of a pipeline's translator, which must be whole."""
    if not (folder / TRANSLATOR).is_dir():
        raise UserError(f"{folder / TRANSLATOR} is missing. Copy the whole folder again.")
    check_integrity(folder, MODEL_FOLDER.read(folder))
    return folder / TRANSLATOR


def change_decoding(folder: Path, changes: Mapping[str, Any]) -> None:
    """Store other search settings for a model folder's summarizer."""
    if Pipeline.read(folder):
        folder /= SUMMARIZER
    config = MODEL_FOLDER.read(folder)
    content = {key: value for key, value in config.items() if key not in ("format", "version")}
    search = Decoding.stored(config["decoding"]).changed(**changes)
    MODEL_FOLDER.write(folder, {**content, "decoding": asdict(search)})
    target = Codec.load(folder, "target", config["target"])
    kind_of(config["network"]).write_search(folder, search, target)
