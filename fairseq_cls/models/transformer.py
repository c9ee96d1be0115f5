"""fairseq's own Transformer."""

from typing import Any

from torch import Tensor

from fairseq_cls.data.dataset import PAD
from fairseq_cls.models import packed_layers
from fairseq_cls.models.kind import Forced, NetworkKind, Unconvertible

_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu_accurate": "GELUTanh", "swish": "SWISH"}
_ALIKE_IN_BOTH_STACKS = ("attention_heads", "normalize_before", "embed_dim")


class FairseqDecoderKind(NetworkKind):
    """Any encoder under fairseq's own decoder."""

    scores_states_alone = True

    def encode(self, encoder: Any, tokens: Tensor) -> Tensor:
        """(B, S, D)"""
        raise NotImplementedError

    def run(
        self, network: Any, inputs: Forced, layer: int | None, heads: int | None
    ) -> tuple[Tensor, dict[str, Any]]:
        if not packed_layers.suits(self.settings, decoder := network.decoder):
            return super().run(network, inputs, layer, heads)
        document, read = self.encode(network.encoder, inputs.document), inputs.document.ne(PAD)
        watched = decoder.num_layers - 1 if layer is None else layer
        states, weights = packed_layers.decode(
            decoder, inputs.previous, inputs.packing, document, read, watched
        )
        encoded = {"encoder_out": [document.transpose(0, 1)], "encoder_padding_mask": [~read]}
        attention = weights[:, :, :heads].mean(dim=2)
        return states, {"states": states, "encoded": encoded, "attn": [attention]}


class Transformer(FairseqDecoderKind):
    description = "fairseq's Transformer"

    def encode(self, encoder: Any, tokens: Tensor) -> Tensor:
        return packed_layers.encode(encoder, tokens)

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
        for key in filter(settings.get, packed_layers.RARE_OPTIONS):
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
