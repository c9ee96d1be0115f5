"""From a trained model and the name of an engine to a decoder."""

import logging
from collections.abc import Callable
from typing import TypeVar

import torch

from fairseq_cls.defaults import ENGINES
from fairseq_cls.errors import UserError
from fairseq_cls.inference.decoders.consensus import ConsensusDecoder
from fairseq_cls.inference.decoders.ctranslate2 import CTranslate2Decoder
from fairseq_cls.inference.decoders.decoder import Decoder
from fairseq_cls.inference.decoders.fairseq import FairseqDecoder
from fairseq_cls.inference.decoders.pretrained import PretrainedDecoder
from fairseq_cls.models.copying.kind import Copying
from fairseq_cls.models.kind import Unconvertible
from fairseq_cls.models.seq2seq.kind import Seq2Seq
from fairseq_cls.store.trained import TrainedModel

logger = logging.getLogger(__name__)

_COMPUTE_TYPES = {"ctranslate2": "float32", "int8": "int8"}
_Opened = TypeVar("_Opened")


def check_engine(name: str | None) -> None:
    if name not in (None, *ENGINES):
        raise UserError(f"There is no engine {name}. Choose from {', '.join(ENGINES)}.")


def in_ctranslate2(
    open_with: Callable[[str], _Opened], device: torch.device, engine: str | None
) -> _Opened | None:
    """`open_with` gets the compute type. With no `engine`, a CPU uses CTranslate2 if it can."""
    check_engine(engine)
    if engine in _COMPUTE_TYPES or (not engine and device.type == "cpu"):
        try:
            return open_with(_COMPUTE_TYPES[engine or "ctranslate2"])
        except Unconvertible as obstacle:
            if engine:
                logger.warning("CTranslate2 cannot run %s, so torch decodes.", obstacle)
    return None


def open_decoder(model: TrainedModel, device: torch.device, engine: str | None) -> Decoder:
    source, target = model.text_codecs()
    network = model.build(source.dictionary, target.dictionary).eval()

    def converted(compute_type: str) -> Decoder:
        if isinstance(model.kind, Seq2Seq):
            return PretrainedDecoder(network, target, device, compute_type, model.path)
        return CTranslate2Decoder(network, target, device, compute_type)

    in_torch = ConsensusDecoder if isinstance(model.kind, Copying) else FairseqDecoder
    decoder = in_ctranslate2(converted, device, engine) or in_torch(network, target)
    network.to(device)
    return decoder
