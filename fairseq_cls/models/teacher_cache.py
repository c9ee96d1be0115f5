"""The frozen teacher's outputs, kept from one epoch to the next."""

import hashlib
import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from typing import TypeVar

import torch
from torch import Tensor

_Outputs = TypeVar("_Outputs")


class TeacherCache:
    """One teacher's, in a file with no name, so that no other teacher or process can meet them.

    They are kept by the content of a whole batch. Batches recur in every epoch, and only so does
    a kept output equal a new one to the last bit, as a resumed training needs.
    """

    def __init__(self, most_bytes: float) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._room = min(most_bytes, shutil.disk_usage(tempfile.gettempdir()).free / 4)
        self._places: dict[bytes, tuple[int, int]] = {}

    def recall(
        self, batch: Mapping[str, Tensor], setting: object, compute: Callable[[], _Outputs]
    ) -> _Outputs:
        """`compute` gives tensors that depend on `batch` and `setting` alone."""
        digest = hashlib.blake2b(repr(setting).encode())
        for name, tensor in batch.items():
            digest.update(f"{name}{tensor.shape}".encode() + tensor.cpu().numpy().tobytes())
        if place := self._places.get(key := digest.digest()):
            stored = io.BytesIO(os.pread(self._file.fileno(), *place))
            outputs: _Outputs = torch.load(stored, weights_only=True)
        else:
            outputs = compute()
            if self._room > 0:
                self._keep(key, outputs)
        return outputs

    def _keep(self, key: bytes, outputs: object) -> None:
        torch.save(outputs, packed := io.BytesIO())
        start, size = self._file.tell(), packed.tell()
        self._room -= size
        try:
            if self._room >= 0 and self._file.write(packed.getbuffer()) == size:
                self._places[key] = size, start
        except OSError:  # a full disk: the teacher then computes the rest each time
            self._room = 0
