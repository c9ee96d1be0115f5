"""A trained network, ready to decode with fairseq or with CTranslate2."""

import importlib.util
import logging
import tempfile
from contextlib import ExitStack
from typing import Any

import torch

from fairseq_cls.errors import UserError
from fairseq_cls.extras import import_extra
from fairseq_cls.files.storage import using_temporary_files
from fairseq_cls.inference.decoders.ctranslate2 import FastSearch, token_names
from fairseq_cls.inference.decoders.fairseq import BeamSearch, Decoding
from fairseq_cls.models.seq2seq.blueprint import SETTING
from fairseq_cls.models.teacher_student import TeacherStudentModel
from fairseq_cls.store.trained import TrainedModel

logger = logging.getLogger(__name__)

_COMPUTE_TYPES = {"ctranslate2": "float32", "int8": "int8"}
_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu_accurate": "GELUTanh", "swish": "SWISH"}
_ALIKE_ON_BOTH_SIDES = ("attention_heads", "normalize_before", "embed_dim")
_UNSUPPORTED = (
    *("no_token_positional_embeddings", "no_cross_attention", "cross_self_attention"),
    *("adaptive_softmax_cutoff", "no_decoder_final_norm", "base_layers"),
    *("scale_attn", "scale_fc", "scale_heads", "scale_resids"),
)


def check_engine(name: str | None) -> None:
    if name in _COMPUTE_TYPES:
        import_extra("ctranslate2", "fast", f"The engine {name}")
    elif name not in (None, "fairseq"):
        raise UserError(f"There is no engine {name}. Choose fairseq, ctranslate2 or int8.")


class Engine:
    def __init__(self, model: TrainedModel, device: torch.device, name: str | None) -> None:
        """With no `name`, a CPU uses CTranslate2 if that is installed."""
        check_engine(name)
        if not name and device.type == "cpu" and importlib.util.find_spec("ctranslate2"):
            name = "ctranslate2"
        self.source, self.target = model.text_codecs()
        self.network = model.build(self.source.dictionary, self.target.dictionary).eval()
        self._translator = None
        if name in _COMPUTE_TYPES:
            if obstacle := _obstacle(self.network):
                logger.warning("CTranslate2 cannot run %s, so fairseq decodes.", obstacle)
            else:
                convert = _convert if device.type == "cpu" else _try_on_gpu
                self._translator = convert(self.network, device, _COMPUTE_TYPES[name])
        self.network.to(device)

    @property
    def is_fast(self) -> bool:
        return self._translator is not None

    @property
    def workers(self) -> int:
        """How many batches it decodes at once."""
        return int(self._translator.num_translators) if self._translator else 1

    def search(self, decoding: Decoding, *, threaded: bool = True) -> BeamSearch:
        """Not `threaded` for a caller that gives each of the `workers` a search of its own."""
        if self.is_fast:
            workers = self.workers if threaded else 1
            return FastSearch(self.network, self.target, decoding, self._translator, workers)
        return BeamSearch(self.network, self.target, decoding)


def _obstacle(network: TeacherStudentModel) -> str | None:
    settings = vars(network.settings)
    if settings.get(SETTING):
        return "a whole pretrained model under fairseq-cls"
    if settings.get("backbone_config"):
        return "a pretrained encoder under a new decoder"
    for key in _ALIKE_ON_BOTH_SIDES:
        if settings[f"encoder_{key}"] != settings[f"decoder_{key}"]:
            return f"an encoder and a decoder that differ in {key}"
    if settings["activation_fn"] not in _ACTIVATIONS:
        return f"the activation {settings['activation_fn']}"
    if network.decoder.project_in_dim or network.decoder.project_out_dim:
        return "embeddings of another width than the decoder"
    return next((f"a model with {key}" for key in _UNSUPPORTED if settings.get(key)), None)


def _try_on_gpu(network: TeacherStudentModel, device: torch.device, compute_type: str) -> Any:
    """None if that fails. It wants cuBLAS 12 whatever torch has, and looks only at first use."""
    try:
        translator = _convert(network, device, compute_type)
        end = token_names([network.encoder.dictionary.eos()])
        translator.translate_batch([end], max_decoding_length=1)
    except (RuntimeError, ValueError) as error:
        logger.warning("CTranslate2 cannot use this GPU (%s), so fairseq decodes.", error)
        return None
    return translator


@torch.no_grad()
def _convert(network: TeacherStudentModel, device: torch.device, compute_type: str) -> Any:
    """Afresh at each load, so that no stored copy can go stale."""
    import ctranslate2
    from ctranslate2.converters import fairseq as converter

    settings = network.settings
    spec = ctranslate2.specs.TransformerSpec.from_config(
        (len(network.encoder.layers), len(network.decoder.layers)),
        settings.decoder_attention_heads,
        pre_norm=settings.decoder_normalize_before,
        activation=ctranslate2.specs.Activation[_ACTIVATIONS[settings.activation_fn]],
        layernorm_embedding=settings.layernorm_embedding,
    )
    converter.set_transformer_encoder(spec.encoder, network.encoder)
    converter.set_transformer_decoder(spec.decoder, network.decoder)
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
