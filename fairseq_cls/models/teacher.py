"""A frozen network that teaches, and its outputs, kept from one epoch to the next."""

import hashlib
import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fairseq_cls.data.dataset import PAD
from fairseq_cls.models.kind import with_width

_Input = Mapping[str, Tensor]


class TeacherOutput(NamedTuple):
    states: Tensor
    """(B, T, D) the decoder's output, after its final layer norm."""
    mask: Tensor
    """(B, T) True on real tokens."""
    attention: Tensor
    """(B, T, document) averaged over heads."""
    logits: Tensor | None
    """(B, T, vocabulary), if they were asked for."""
    output_layer: Callable[..., Tensor]
    """From any of its `features` to their logits: of all pieces, or of the first `pieces`."""
    features: Tensor
    """The states. A network that copies adds where each of them points."""


class Teacher:
    """No module, since fairseq would save one, optimise it and put it in train mode."""

    def __init__(self, network: Any, cache_bytes: float) -> None:
        self.network = network.requires_grad_(False).eval()
        self._cache = TeacherCache(cache_bytes) if cache_bytes else None

    @torch.no_grad()
    def __call__(
        self, inputs: _Input, logits: bool = False, alignment_layer: int | None = None
    ) -> TeacherOutput:
        """Forced to write its own gold summaries. A row with no summary or document is masked."""
        # A GPU would wait for the cache, and is quick without it.
        network, cache = self.network, inputs["src_tokens"].is_cpu and self._cache

        def compute() -> tuple[Tensor, Tensor]:
            states, extra = network(**inputs, features_only=True, alignment_layer=alignment_layer)
            return states, extra["attn"][0]

        setting = alignment_layer, next(network.parameters()).type()
        features, attention = cache.recall(inputs, setting, compute) if cache else compute()
        real = inputs["prev_output_tokens"].ne(PAD)
        mask = real & ((real.sum(dim=1) > 1) & (inputs["src_lengths"] > 1))[:, None]
        # Logits are many times the size of the states that give them, so they are not kept.
        scores = self._output_layer(features) if logits else None
        states = features[..., : network.decoder.output_embed_dim]
        return TeacherOutput(states, mask, attention, scores, self._output_layer, features)

    def _output_layer(self, features: Tensor, pieces: int = 0) -> Tensor:
        with self.network.products():
            logits: Tensor = self.network.output_layer(features)
        return with_width(logits, pieces or len(self.network.decoder.dictionary))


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

    def recall(self, batch: _Input, setting: object, compute: Callable[[], Any]) -> Any:
        """`compute` gives tensors that depend on `batch` and `setting` alone."""
        digest = hashlib.blake2b(repr(setting).encode())
        for name, tensor in batch.items():
            digest.update(f"{name}{tensor.shape}".encode() + tensor.cpu().numpy().tobytes())
        if place := self._places.get(key := digest.digest()):
            stored = io.BytesIO(os.pread(self._file.fileno(), *place))
            outputs = torch.load(stored, weights_only=True)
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
