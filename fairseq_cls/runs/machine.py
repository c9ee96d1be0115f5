"""The machine that a run was planned for. Its folder keeps it, so that the plan holds anywhere."""

from dataclasses import asdict, dataclass
from pathlib import Path

from fairseq_cls.errors import UserError
from fairseq_cls.files.storage import FolderFormat, check_kinds

_RECORD = FolderFormat("fairseq-cls machine", version=1, file="machine.json")


@dataclass(frozen=True)
class Machine:
    has_gpu: bool
    threads: int
    has_bf16: bool = False
    """Whether its CPU multiplies faster in it."""

    def __str__(self) -> str:
        threads = f"{self.threads} CPU thread{'s' * (self.threads > 1)}"
        return "a GPU" if self.has_gpu else threads + " with bf16" * self.has_bf16

    @classmethod
    def of(cls, run: Path) -> "Machine | None":
        if not _RECORD.is_in(run / "steps"):
            return None
        stored = {"has_bf16": False, **_RECORD.read(run / "steps")}
        try:
            check_kinds(stored, has_gpu=bool, threads=int, has_bf16=bool)
        except TypeError as error:
            file = run / "steps" / _RECORD.file
            raise UserError(f"{file} is damaged ({error}). Restore it, or delete it.") from None
        return cls(stored["has_gpu"], max(stored["threads"], 1), stored["has_bf16"])

    def keep(self, run: Path) -> None:
        if not _RECORD.is_in(folder := run / "steps"):
            folder.mkdir(parents=True, exist_ok=True)
            _RECORD.write(folder, asdict(self))
