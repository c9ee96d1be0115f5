"""What a pointer needs to know of each piece: its state, itself, its place and its count."""

from typing import Any

import torch
from fairseq.models import FairseqEncoder
from fairseq.models.transformer import TransformerEncoderBase
from torch import Tensor, nn
from torch.nn.functional import dropout

from fairseq_cls.data.dataset import PAD
from fairseq_cls.models import packed_layers
from fairseq_cls.models.copying.embedding import StandardEmbedding
from fairseq_cls.models.copying.frozen import FrozenEncoder

_BUCKETS = 24
_DROPOUT = 0.1


class CopyingEncoder(FairseqEncoder):
    def __init__(self, stack: Any) -> None:
        """`stack` is a `FrozenEncoder`, or fairseq's own."""
        super().__init__(stack.dictionary)
        self.stack, self.table = stack, StandardEmbedding(stack.embed_tokens)
        width = stack.embed_tokens.embedding_dim
        self.places, self.counts = (nn.Embedding(_BUCKETS, width) for _ in range(2))
        for each in (self.places, self.counts):
            nn.init.normal_(each.weight, std=0.2)

    def forward(self, src_tokens: Tensor, **_: Any) -> dict[str, list[Tensor]]:
        if isinstance(self.stack, FrozenEncoder):
            states = self.stack(src_tokens)
        else:
            states = packed_layers.encode(self.stack, src_tokens)
        states = dropout((states + self.table(src_tokens)) * 0.5**0.5, _DROPOUT, self.training)
        places = torch.arange(src_tokens.size(1), device=src_tokens.device)
        counts = src_tokens[:, None].eq(src_tokens[:, :, None]).sum(dim=2)
        states = states + self.places(_bucket(places)) + self.counts(_bucket(counts))
        return {
            "encoder_out": [states.transpose(0, 1)],
            "encoder_padding_mask": [src_tokens.eq(PAD)],
            "src_tokens": [src_tokens],
            **{name: [] for name in ("encoder_embedding", "encoder_states", "src_lengths")},
        }

    reorder_encoder_out = TransformerEncoderBase.reorder_encoder_out

    def max_positions(self) -> int:
        return int(self.stack.max_positions())


def _bucket(numbers: Tensor) -> Tensor:
    """Wider as they grow."""
    return (2.5 * numbers.add(1).log2()).long().clamp(max=_BUCKETS - 1)
