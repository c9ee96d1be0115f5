"""A model of `transformers` as CTranslate2 specifies it, through that library's converter."""

from typing import Any

from fairseq_cls.models.kind import Unconvertible

# Its loader for Marian assumes a start of zeros, which fine-tuning undoes. BART's assumes nothing.
_LOADERS = {"t5": "T5", "mt5": "MT5", "m2m_100": "M2M100"}
_LOADERS |= dict.fromkeys(["bart", "mbart", "marian"], "Bart")


def check_convertible(config: Any) -> None:
    from ctranslate2.converters import transformers as converter

    if config.model_type not in _LOADERS:
        raise Unconvertible(f"a {config.model_type} model")
    heads = (getattr(config, f"{part}_attention_heads", 0) for part in ("encoder", "decoder"))
    if len(set(heads)) > 1:
        raise Unconvertible("an encoder and a decoder that differ in attention_heads")
    activation = getattr(config, "dense_act_fn", None) or config.activation_function
    if activation not in converter._SUPPORTED_ACTIVATIONS:
        raise Unconvertible(f"the activation {activation}")


def specification(model: Any) -> Any:
    """It has no vocabulary yet."""
    from ctranslate2.converters import transformers as converter

    check_convertible(config := model.config)
    if not hasattr(encoder := model.get_encoder(), "block"):  # not T5
        # The converter reads these from old configs. The network itself says what they are.
        config.normalize_before = hasattr(encoder, "layer_norm")
        config.normalize_embedding = hasattr(encoder, "layernorm_embedding")
    spec = getattr(converter, f"{_LOADERS[config.model_type]}Loader")().get_model_spec(model)
    spec.config.layer_norm_epsilon = getattr(config, "layer_norm_epsilon", None)
    return spec
