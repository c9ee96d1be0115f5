"""The decoder's attention to the document, which the library's families name in two ways."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


class CrossAttention(NamedTuple):
    module: Any
    query: nn.Module
    key: nn.Module
    value: nn.Module
    output: nn.Module
    heads: int
    scale: float
    extras: int
    """How many values the module returns beside its output."""

    def by_head(self, states: Tensor) -> Tensor:
        return torch.unflatten(states, 2, (self.heads, -1)).transpose(1, 2)


def cross_attentions(decoder: Any) -> list[CrossAttention]:
    if hasattr(decoder, "block"):  # T5
        modules = [block.layer[1].EncDecAttention for block in decoder.block]
        return [CrossAttention(m, m.q, m.k, m.v, m.o, m.n_heads, 1.0, 2) for m in modules]
    return [
        CrossAttention(m, m.q_proj, m.k_proj, m.v_proj, m.out_proj, m.num_heads, m.scaling, 1)
        for m in (layer.encoder_attn for layer in decoder.layers)
    ]


class SharedKeys:
    """Keys and values once for each document. The library computes and reads them for each beam."""

    def __init__(self, layers: Sequence[CrossAttention], states: Tensor, read: Tensor) -> None:
        self._layers, self._read = layers, read[:, None, None]
        self._documents = torch.arange(len(states), device=states.device)
        self._kept = [
            [each.by_head(part(states)).contiguous() for part in (each.key, each.value)]
            for each in layers
        ]

    @contextmanager
    def serving(self, documents: Tensor) -> Iterator[None]:
        """Hypothesis i reads `documents[i]`. Each document has as many, and they are neighbours."""
        if len(left := torch.unique_consecutive(documents)) < len(self._documents):
            places = torch.searchsorted(self._documents, left)
            self._documents, self._read = left, self._read[places]
            for pair in self._kept:
                pair[:] = (each[places] for each in pair)
        for layer, pair in zip(self._layers, self._kept, strict=True):
            layer.module.forward = partial(self._attend, layer, *pair)
        try:
            yield
        finally:
            for layer in self._layers:
                del layer.module.forward

    def _attend(
        self, layer: CrossAttention, keys: Tensor, values: Tensor, /, *given: Any, **named: Any
    ) -> tuple[Tensor | None, ...]:
        states = given[0] if given else named["hidden_states"]
        queries = layer.by_head(layer.query(states).view(len(keys), -1, layer.heads * keys.size(3)))
        context = scaled_dot_product_attention(queries, keys, values, self._read, scale=layer.scale)
        output = layer.output(context.transpose(1, 2).reshape(*states.shape[:2], -1))
        return output, *[None] * layer.extras
