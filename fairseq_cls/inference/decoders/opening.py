"""From a trained model and the name of an engine to a decoder."""

import importlib.util
import logging

import torch

from fairseq_cls.defaults import ENGINES
from fairseq_cls.errors import UserError
from fairseq_cls.extras import import_extra
from fairseq_cls.inference.decoders.ctranslate2 import CTranslate2Decoder
from fairseq_cls.inference.decoders.decoder import Decoder
from fairseq_cls.inference.decoders.fairseq import FairseqDecoder
from fairseq_cls.models.kind import Unconvertible
from fairseq_cls.store.trained import TrainedModel

logger = logging.getLogger(__name__)

_COMPUTE_TYPES = {"ctranslate2": "float32", "int8": "int8"}


def check_engine(name: str | None) -> None:
    if name in _COMPUTE_TYPES:
        import_extra("ctranslate2", "fast", f"The engine {name}")
    elif name not in (None, *ENGINES):
        raise UserError(f"There is no engine {name}. Choose from {', '.join(ENGINES)}.")


def open_decoder(model: TrainedModel, device: torch.device, engine: str | None) -> Decoder:
    """With no `engine`, a CPU uses CTranslate2 if that is installed."""
    check_engine(engine)
    if not engine and device.type == "cpu" and importlib.util.find_spec("ctranslate2"):
        engine = "ctranslate2"
    source, target = model.text_codecs()
    network = model.build(source.dictionary, target.dictionary).eval()
    decoder: Decoder = FairseqDecoder(network, target)
    if engine in _COMPUTE_TYPES:
        try:
            decoder = CTranslate2Decoder(network, target, device, _COMPUTE_TYPES[engine])
        except Unconvertible as obstacle:
            logger.warning("CTranslate2 cannot run %s, so fairseq decodes.", obstacle)
    network.to(device)
    return decoder
