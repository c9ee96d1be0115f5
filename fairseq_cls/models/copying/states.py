"""What frozen layers make of each document, kept from one epoch and one stage to the next."""

import hashlib
import shutil
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

KEPT = torch.float16
"""States are rounded to this whether or not they are kept, so that keeping changes no result."""
_SPARE_BYTES = 4 * 2**30  # for checkpoints


class StateCache:
    """Several processes can share a folder. What cannot be stored or read is computed again."""

    def __init__(self, folder: Path, weights: Sequence[Tensor]) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        digest = hashlib.blake2b(digest_size=16)
        for weight in weights:
            digest.update(weight.detach().flatten().view(torch.uint8).numpy().data)
        self._folder = folder
        self._store = sqlite3.connect(folder / f"{digest.hexdigest()}.sqlite", timeout=60)
        with suppress(sqlite3.Error):
            self._store.executescript(
                "PRAGMA page_size = 16384; PRAGMA synchronous = OFF;"
                "CREATE TABLE IF NOT EXISTS states (document BLOB PRIMARY KEY, states BLOB)"
            )

    def recall(
        self, documents: Sequence[Tensor], compute: Callable[[Sequence[Tensor]], list[Tensor]]
    ) -> list[Tensor]:
        """(length, width) for each document's ids."""
        keys = [
            hashlib.blake2b(ids.numpy().tobytes(), digest_size=16).digest() for ids in documents
        ]
        by_key = dict(zip(keys, documents, strict=True))
        found = {key: states for key in by_key if (states := self._read(key)) is not None}
        if missing := [key for key in by_key if key not in found]:
            new = dict(zip(missing, compute([by_key[key] for key in missing]), strict=True))
            self._keep(new)
            found |= new
        return [found[key].view(len(by_key[key]), -1) for key in keys]

    def _read(self, key: bytes) -> Tensor | None:
        with suppress(sqlite3.Error):
            for (stored,) in self._store.execute(
                "SELECT states FROM states WHERE document = ?", [key]
            ).fetchall():
                return torch.frombuffer(bytearray(stored), dtype=KEPT)
        return None

    def _keep(self, new: dict[bytes, Tensor]) -> None:
        if shutil.disk_usage(self._folder).free > _SPARE_BYTES:
            rows = [(key, states.numpy().tobytes()) for key, states in new.items()]
            with suppress(sqlite3.Error), self._store:
                self._store.executemany("INSERT OR IGNORE INTO states VALUES (?, ?)", rows)
