"""fairseq's own Transformer."""

from typing import Any

from fairseq_cls.models.kind import NetworkKind, Unconvertible

_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu_accurate": "GELUTanh", "swish": "SWISH"}
_ALIKE_IN_BOTH_STACKS = ("attention_heads", "normalize_before", "embed_dim")
_UNSUPPORTED = (
    *("no_token_positional_embeddings", "no_cross_attention", "cross_self_attention"),
    *("adaptive_softmax_cutoff", "no_decoder_final_norm", "base_layers"),
    *("scale_attn", "scale_fc", "scale_heads", "scale_resids"),
)


class Transformer(NetworkKind):
    description = "fairseq's Transformer"

    def to_ctranslate2(self, network: Any) -> Any:
        from ctranslate2 import specs
        from ctranslate2.converters import fairseq as converter

        settings = self.settings
        for key in _ALIKE_IN_BOTH_STACKS:
            if settings[f"encoder_{key}"] != settings[f"decoder_{key}"]:
                raise Unconvertible(f"an encoder and a decoder that differ in {key}")
        if settings["activation_fn"] not in _ACTIVATIONS:
            raise Unconvertible(f"the activation {settings['activation_fn']}")
        if network.decoder.project_in_dim or network.decoder.project_out_dim:
            raise Unconvertible("embeddings of another width than the decoder")
        for key in filter(settings.get, _UNSUPPORTED):
            raise Unconvertible(f"a model with {key}")
        spec = specs.TransformerSpec.from_config(
            (len(network.encoder.layers), len(network.decoder.layers)),
            settings["decoder_attention_heads"],
            pre_norm=settings["decoder_normalize_before"],
            activation=specs.Activation[_ACTIVATIONS[settings["activation_fn"]]],
            layernorm_embedding=settings["layernorm_embedding"],
        )
        converter.set_transformer_encoder(spec.encoder, network.encoder)
        converter.set_transformer_decoder(spec.decoder, network.decoder)
        return spec
