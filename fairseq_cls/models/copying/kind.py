"""The kind of network that copies: over a pretrained encoder, or from scratch."""

import json
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairseq.models.transformer import TransformerEncoder, TransformerModel, base_architecture
from torch import Tensor

from fairseq_cls.data.dataset import PAD, TrainingText
from fairseq_cls.data.folder import DataFolder
from fairseq_cls.errors import UserError, check_range
from fairseq_cls.models import packed_layers
from fairseq_cls.models.copying.decoder import CopyingDecoder
from fairseq_cls.models.copying.encoder import CopyingEncoder
from fairseq_cls.models.copying.frozen import FrozenEncoder
from fairseq_cls.models.copying.sampled_softmax import sample_pieces
from fairseq_cls.models.decoding import Decoding
from fairseq_cls.models.kind import Backbone, Columns, Forced, NetworkKind
from fairseq_cls.models.pretrained_encoder import EncoderBackbone, PretrainedEncoderKind

_CONFIG = PretrainedEncoderKind.setting


class Copying(NetworkKind):
    setting = "copying"
    description = "a network that copies"
    scores_states_alone = True
    # A shorter ban would fall within a word, and misspell it. This one only ends loops.
    search = Decoding(samples=48, no_repeat_ngram=8)

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self.backbones = PretrainedEncoderKind.backbones * bool(settings.get(_CONFIG))

    def settings_for(
        self, folder: DataFolder, origin: object, backbone: Backbone | None, prefix: str | None
    ) -> Mapping[str, Any]:
        super().settings_for(folder, origin, backbone, prefix)
        if not isinstance(backbone, EncoderBackbone):
            return {}
        return self.over(backbone)

    def over(self, backbone: EncoderBackbone) -> dict[str, Any]:
        """--encoder-layers are trained. They follow the frozen ones, and have their shape."""
        config, library = json.loads(backbone.network[_CONFIG]), backbone.config
        frozen = self.settings.get("frozen_layers") or max(library.num_hidden_layers // 2, 1)
        check_range("--frozen-layers", frozen, 1, library.num_hidden_layers)
        config[library.attribute_map.get("num_hidden_layers", "num_hidden_layers")] = frozen
        return {
            _CONFIG: json.dumps(config),
            "encoder_attention_heads": library.num_attention_heads,
            "encoder_ffn_embed_dim": getattr(library, "intermediate_size", 4 * library.hidden_size),
        }

    @property
    def frozen_layers(self) -> int:
        config = json.loads(self.settings.get(_CONFIG) or "{}")
        return int(config.get("num_hidden_layers") or config.get("n_layers", 0))

    def build(self, args: Namespace, task: Any) -> tuple[Any, Any]:
        if (dictionary := task.source_dictionary) != task.target_dictionary:
            raise UserError(
                "A network that copies needs one dictionary for documents and summaries. Make the "
                "data with fairseq-cls prepare, or with fairseq-preprocess --joined-dictionary."
            )
        base_architecture(args)
        if self.backbones:
            stack = FrozenEncoder(args, dictionary, self.settings[_CONFIG])
        else:
            table = TransformerModel.build_embedding(args, dictionary, args.encoder_embed_dim)
            stack = TransformerEncoder(args, dictionary, table)
        encoder = CopyingEncoder(stack)
        return encoder, CopyingDecoder(args, dictionary, encoder.table)

    def start_from(self, backbone: Backbone, network: Any, folder: DataFolder) -> None:
        assert isinstance(backbone, EncoderBackbone)
        ids = backbone.library_ids(folder.codec("document").vocabulary)
        network.encoder.stack.take_weights(backbone.load(), ids)
        network.encoder.table.measure()

    def adapt(self, decoder: Any, text: TrainingText, remembers: bool) -> None:
        decoder.lexicon.adapt(decoder.embed_tokens.table.weight, *text.counts(), remembers)
        decoder.known_words.add(text.words())

    def keep_states(self, network: Any, folder: Path) -> None:
        if self.backbones:
            network.encoder.stack.keep_states(folder)

    def run(
        self, network: Any, inputs: Forced, layer: int | None, heads: int | None
    ) -> tuple[Tensor, dict[str, Any]]:
        """Unless a layer is named, the attention is the pointer's."""
        encoded, decoder = network.encoder(inputs.document), network.decoder
        document, read = encoded["encoder_out"][0].transpose(0, 1), inputs.document.ne(PAD)
        states, weights = packed_layers.decode(
            decoder, inputs.previous, inputs.packing, document, read, layer or 0
        )
        features, pointer = decoder.point(states, inputs.previous, encoded)
        attention = pointer if layer is None else weights[:, :, :heads].mean(dim=2)
        return features, {"states": states, "encoded": encoded, "attn": [attention]}

    def logits(self, network: Any, features: Tensor, previous: Tensor) -> Tensor:
        """A validation row can have a piece that no training row has."""
        logits: Tensor = network.decoder.output_layer(features, int(previous.max()) + 1)
        return logits

    def sampled_logits(
        self, network: Any, features: Tensor, previous: Tensor
    ) -> tuple[Tensor, Columns]:
        """A GPU scores all pieces sooner than it could choose some."""
        if not features.is_cpu:
            return super().sampled_logits(network, features, previous)
        shortlist = sample_pieces(network.decoder, features, previous)
        return network.decoder.log_probs(features, shortlist), shortlist.place

    def dictionary_sizes(self, weights: Mapping[str, Tensor]) -> tuple[int, int]:
        return (size := len(weights["decoder.lexicon.bias"])), size
