"""A data folder: stock fairseq binary data, and a manifest that says which stream fills a role."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_cls.data.codec import Codec, dictionary_names, dictionary_path
from fairseq_cls.errors import UserError
from fairseq_cls.files.storage import FolderFormat

DATA_FOLDER = FolderFormat("fairseq-cls data folder", version=2, file="manifest.json")
STUDENT_ROLES = ("document", "summary")
TEACHER_ROLES = ("teacher_document", "teacher_summary")
ROLE_PAIRS = (STUDENT_ROLES, TEACHER_ROLES)


@dataclass(frozen=True)
class DataFolder:
    path: Path
    roles: Mapping[str, str]
    """The name of the stream that fills each role."""
    codecs: Mapping[str, Codec]
    """By stream name."""

    @classmethod
    def open(
        cls,
        path: Path,
        document: str | None = None,
        summary: str | None = None,
        teacher_summary: str | None = None,
    ) -> "DataFolder":
        """The stream names overrule the manifest, and are inferred for a stock folder."""
        if not path.is_dir():
            raise UserError(f"The data folder {path} does not exist. Check the path.")
        manifest = DATA_FOLDER.read(path) if DATA_FOLDER.is_in(path) else {}
        streams, roles = manifest.get("streams", {}), dict(manifest.get("roles", {}))
        given = {"document": document, "summary": summary, "teacher_summary": teacher_summary}
        for role, name in given.items():
            if name is not None:
                # "-s zh -t en" means the streams that hold those languages.
                in_full = f"{'doc' if role == 'document' else 'summary'}_{name}"
                roles[role] = in_full if in_full in streams else name
        if "document" not in roles or "summary" not in roles:
            roles["document"], roles["summary"] = _only_pair(path, document, summary)
        roles.setdefault("teacher_document", roles["document"])
        roles.setdefault("teacher_summary", roles["summary"])
        try:
            codecs = {
                name: Codec.load(path, name, streams[name])
                if name in streams
                else Codec.load_stock(path, name)
                for name in set(roles.values())
            }
        except (KeyError, TypeError) as error:
            raise UserError(
                f"{path / DATA_FOLDER.file} is damaged ({error}). Restore it."
            ) from None
        return cls(path, roles, codecs)

    def codec(self, role: str) -> Codec:
        return self.codecs[self.roles[role]]

    def dictionary_path(self, role: str) -> Path:
        return dictionary_path(self.path, self.roles[role])

    def save(self, counts: Mapping[str, Any]) -> None:
        """Write the dictionaries, the tokenizers and the manifest."""
        streams = {name: side.save(self.path, name) for name, side in self.codecs.items()}
        content = {"roles": self.roles, "streams": streams, "counts": counts}
        DATA_FOLDER.write(self.path, content)


def has_split(path: Path, split: str) -> bool:
    return any(file.name.startswith(f"{split}.") for file in path.glob("*.*-*.*"))


def _only_pair(path: Path, document: str | None, summary: str | None) -> tuple[str, str]:
    if document and summary:
        return document, summary
    names = dictionary_names(path)
    stored = {file.name.split(".")[1] for file in path.glob("*.*-*.*")}
    pairs = [
        (source, target)
        for source in names
        for target in names
        if f"{source}-{target}" in stored
        and document in (None, source)
        and summary in (None, target)
    ]
    if not pairs:
        raise UserError(
            f"{path} holds no such binary data. "
            "Make it with fairseq-cls prepare or with fairseq-preprocess."
        )
    if len(pairs) > 1:
        raise UserError(
            f"{path} holds several pairs: {', '.join('-'.join(pair) for pair in pairs)}. "
            "Choose one with --source-lang and --target-lang."
        )
    return pairs[0]
