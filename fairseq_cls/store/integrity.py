"""A model folder's checksums. Damaged weights would otherwise load, and write nonsense."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairseq_cls.errors import UserError
from fairseq_cls.files.storage import checksum, checksums

_SETTINGS = ("config.json", "generation_config.json", "tokenizer_config.json")  # users edit these


def integrity_entry(folder: Path, part: str = "") -> dict[str, dict[str, str]]:
    """For the config of `folder`, of the files in its subfolder `part`."""
    found = checksums(folder / part).items()
    return {"sha256": {str(Path(part, n)): c for n, c in found if Path(n).name not in _SETTINGS}}


def check_integrity(folder: Path, config: Mapping[str, Any]) -> None:
    """Earlier releases wrote no checksums, and their folders pass."""
    if not isinstance(stated := config.get("sha256", {}), dict):
        raise UserError(f'{folder / "config.json"} is damaged (at "sha256"). Restore it.')
    for name, written in stated.items():
        if not (file := folder / name).is_file():
            raise UserError(f"{file} is missing. Copy the whole folder again.")
        if checksum(file) != written:
            raise UserError(
                f"{file} is damaged: it is not the file that was saved. Copy it again or, if you "
                'changed it on purpose, remove its line under "sha256" in config.json.'
            )
