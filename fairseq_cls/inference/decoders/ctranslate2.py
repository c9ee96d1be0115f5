"""Decoding with CTranslate2. fairseq redoes the rows on which the two could disagree."""

import math
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from fairseq_cls.data.codec import Codec
from fairseq_cls.files.storage import using_temporary_files
from fairseq_cls.inference.decoders.ctranslate2_search import Ids, Search, token_names
from fairseq_cls.inference.decoders.decoder import Decoder
from fairseq_cls.inference.decoders.fairseq import FairseqDecoder
from fairseq_cls.inference.device import in_batches
from fairseq_cls.models.decoding import Decoding
from fairseq_cls.models.kind import Unconvertible
from fairseq_cls.models.teacher_student import TeacherStudentModel

# The fastest batch that was measured at this width. Shorter documents leave room for more.
_NARROW, _HYPOTHESES, _LENGTH = 128, 60, 64


class CTranslate2Decoder(Decoder):
    def __init__(
        self, network: TeacherStudentModel, target: Codec, device: torch.device, compute_type: str
    ) -> None:
        """Raises `Unconvertible`."""
        super().__init__(network, target)
        self._fairseq, self._hypotheses = FairseqDecoder(network, target), math.inf
        if device.type == "cpu":
            self.translator = _convert(network, device, compute_type)
            # A narrow model gains more from states that stay in the cache than from long products.
            relative_size = (network.decoder.output_embed_dim / _NARROW) ** 2
            self._hypotheses, self.batch_pieces = _HYPOTHESES * max(relative_size, 1), 3_000
        else:
            try:  # it wants cuBLAS 12 whatever torch has, and looks only at first use
                self.translator = _convert(network, device, compute_type)
                end = token_names([target.dictionary.eos()])
                self.translator.translate_batch([end], max_decoding_length=1)
            except (RuntimeError, ValueError) as error:
                raise Unconvertible(f"on this GPU ({error})") from None
        self.workers = self.translator.num_translators

    def search(
        self, documents: Sequence[Tensor], decoding: Decoding, batch_size: int, workers: int = 1
    ) -> list[Tensor]:
        search = Search(self.translator, self.target, self.bounded(decoding))

        def decode(
            way: Callable[[Sequence[Tensor]], list[Ids | None]], rows: Sequence[Tensor]
        ) -> list[Ids | None]:
            sizes = list(map(len, rows))
            pieces = self._hypotheses * max([_LENGTH, *sizes]) / decoding.beam
            return in_batches(way, rows, sizes, pieces, batch_size, workers)

        # One row goes ahead, to show whether CTranslate2's rule on repeats suits this model.
        ahead = documents[:1] if decoding.no_repeat_ngram else []
        found = decode(search.under_its_own_rules, ahead)
        if None in found and search.writes_two_parts(ahead):
            found = decode(search.with_no_rules, documents)
        else:
            found += decode(search.under_its_own_rules, documents[len(ahead) :])
        doubtful = [document for document, ids in zip(documents, found, strict=True) if not ids]
        redone = iter(self._fairseq.search(doubtful, decoding, batch_size))
        return [torch.tensor(ids) if ids else next(redone) for ids in found]


@torch.no_grad()
def _convert(network: TeacherStudentModel, device: torch.device, compute_type: str) -> Any:
    """Afresh at each load, so that no stored copy can go stale."""
    import ctranslate2

    spec = network.kind.to_ctranslate2(network)
    spec.register_source_vocabulary(token_names(range(len(network.encoder.dictionary))))
    spec.register_target_vocabulary(token_names(range(len(network.decoder.dictionary))))
    marks = network.decoder.dictionary
    special = token_names([marks.bos(), marks.eos(), marks.unk()])
    spec.config.bos_token, spec.config.eos_token, spec.config.unk_token = special
    spec.config.decoder_start_token = spec.config.eos_token
    spec.validate()
    spec.optimize()
    with ExitStack() as stack:
        # CTranslate2 leaves its intra_threads as OpenMP's setting, which is torch's too.
        stack.callback(torch.set_num_threads, threads := torch.get_num_threads())
        stack.enter_context(using_temporary_files())
        spec.save(folder := stack.enter_context(tempfile.TemporaryDirectory()))
        return ctranslate2.Translator(
            folder,
            device.type,
            device_index=device.index or 0,
            compute_type=compute_type,
            # Each thread takes whole batches. Two that shared one were slower than one alone.
            inter_threads=threads if device.type == "cpu" else 1,
            intra_threads=1,
        )
