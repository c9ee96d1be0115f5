"""fairseq's Transformer on whole summaries: its own weights and results, with less work.

Padding is left out, nothing is transposed, and nothing waits for a GPU. Searching one piece at
a time stays with fairseq's modules.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from fairseq_cls.models.packing import Packing

RARE_OPTIONS = (
    *("no_token_positional_embeddings", "no_cross_attention", "cross_self_attention"),
    *("adaptive_softmax_cutoff", "no_decoder_final_norm", "base_layers"),
    *("scale_attn", "scale_fc", "scale_heads", "scale_resids"),
)
_OTHER_WAYS_TO_TRAIN = (
    *("checkpoint_activations", "offload_activations", "adaptive_input"),
    *("encoder_layerdrop", "decoder_layerdrop", "quant_noise_pq"),
    *("encoder_xformers_att_config", "decoder_xformers_att_config"),
)


def suits(settings: Mapping[str, Any], decoder: Any) -> bool:
    has_one_width = not (decoder.project_in_dim or decoder.project_out_dim)
    return has_one_width and not any(map(settings.get, RARE_OPTIONS + _OTHER_WAYS_TO_TRAIN))


def encode(encoder: Any, tokens: Tensor) -> Tensor:
    """(B, S, D)"""
    packing = Packing(tokens.ne(encoder.padding_idx))
    states = run_layers(encoder.layers, _embed(encoder, tokens, packing), packing)
    return packing.unpack(encoder.layer_norm(states) if encoder.layer_norm else states)


def run_layers(layers: Iterable[Any], states: Tensor, packing: Packing) -> Tensor:
    """An encoder's, on packed states."""
    for layer in layers:
        attend = partial(_attend_to_itself, layer.self_attn, packing, False)
        states = add_block(layer, layer.self_attn_layer_norm, attend, states)
        states = add_block(layer, layer.final_layer_norm, partial(feed_forward, layer), states)
    return states


def decode(
    decoder: Any, previous: Tensor, packing: Packing, document: Tensor, read: Tensor, watched: int
) -> tuple[Tensor, Tensor]:
    """The states (B, T, D), and the attention (B, T, heads, S) of the layer number `watched`.

    `document` is the encoder's (B, S, D), and `read` is True on its real tokens.
    """
    states, weights = _embed(decoder, previous, packing), []

    def attend_to_document(attention: Any, is_watched: bool, states: Tensor) -> Tensor:
        is_short = previous.size(1) * attention.num_heads < attention.embed_dim
        way = _from_the_query_side if states.is_cpu and is_short else _from_the_key_side
        queries = heads_of(attention, attention.q_proj(states) * attention.scaling)
        context, own = way(attention, queries, packing, document, read, is_watched)
        weights.extend([own] * is_watched)
        output: Tensor = attention.out_proj(context.flatten(1))
        return output

    for number, layer in enumerate(decoder.layers):
        attend = partial(_attend_to_itself, layer.self_attn, packing, True)
        states = add_block(layer, layer.self_attn_layer_norm, attend, states)
        attend = partial(attend_to_document, layer.encoder_attn, number == watched)
        states = add_block(layer, layer.encoder_attn_layer_norm, attend, states)
        states = add_block(layer, layer.final_layer_norm, partial(feed_forward, layer), states)
    return packing.unpack(decoder.layer_norm(states) if decoder.layer_norm else states), weights[0]


def _embed(stack: Any, tokens: Tensor, packing: Packing) -> Tensor:
    words = stack.embed_tokens(packing.pack(tokens))
    states = packing.pack(stack.embed_positions(tokens)).add(words, alpha=stack.embed_scale)
    norm = stack.layernorm_embedding
    dropped: Tensor = stack.dropout_module(norm(states) if norm else states)
    return dropped


def add_block(layer: Any, norm: Any, block: Callable[[Tensor], Tensor], states: Tensor) -> Tensor:
    """One residual connection."""
    change = layer.dropout_module(block(norm(states) if layer.normalize_before else states))
    total: Tensor = states + change if layer.normalize_before else norm(states + change)
    return total


def feed_forward(layer: Any, states: Tensor) -> Tensor:
    activation = torch.relu_ if layer.activation_fn is torch.nn.functional.relu else None
    wide = (activation or layer.activation_fn)(layer.fc1(states))
    output: Tensor = layer.fc2(layer.activation_dropout_module(wide))
    return output


def _attend_to_itself(attention: Any, packing: Packing, is_causal: bool, states: Tensor) -> Tensor:
    """Padding is on the right, so a causal mask hides it too."""
    parts = attention.q_proj, attention.k_proj, attention.v_proj
    queries, keys, values = (packing.unpack(heads_of(attention, part(states))) for part in parts)
    mask = packing.mask if packing.may_have_padding and not is_causal else None
    context = _fused(attention, queries, keys, values, mask, is_causal=is_causal)
    output: Tensor = attention.out_proj(packing.pack(context).flatten(1))
    return output


def _from_the_key_side(
    attention: Any, queries: Tensor, packing: Packing, document: Tensor, read: Tensor, watched: bool
) -> tuple[Tensor, Any]:
    """As usual: each of the document's tokens gets a key and a value."""
    queries = packing.unpack(queries)
    keys, values = (heads_of(attention, p(document)) for p in (attention.k_proj, attention.v_proj))
    context, weights = _fused(attention, queries, keys, values, read, scale=1.0), None
    if watched:
        scores = torch.einsum("bthd,bshd->bths", queries, keys).float()
        weights = scores.masked_fill(~read[:, None, None], -torch.inf).softmax(dim=-1)
    return packing.pack(context), weights


def _from_the_query_side(
    attention: Any, queries: Tensor, packing: Packing, document: Tensor, read: Tensor, _: bool
) -> tuple[Tensor, Any]:
    """A short summary has fewer tokens to project: q (W x) = (q W) x, and likewise the values."""
    to_keys, to_values = (
        torch.unflatten(part.weight, 0, (attention.num_heads, -1))
        for part in (attention.k_proj, attention.v_proj)
    )
    probes = packing.unpack(torch.bmm(queries.transpose(0, 1), to_keys).transpose(0, 1))
    # The keys' bias shifts all of a query's scores alike. It is here to get a gradient.
    hidden = torch.where(read, 0.0, -torch.inf)[:, None] + 0 * attention.k_proj.bias[0].float()
    with torch.autocast("cpu", enabled=False):
        document = document.float()
        weights = hidden.baddbmm(probes.flatten(1, 2).float(), document.mT).softmax(dim=-1)
        kept = attention.dropout_module(weights)
        mixed = packing.pack(kept.bmm(document).view_as(probes)).to(to_values.dtype)
    context = torch.bmm(mixed.transpose(0, 1), to_values.mT).transpose(0, 1)
    mass = packing.pack(kept.sum(dim=-1).view(*probes.shape[:3], 1)).to(context.dtype)
    bias = heads_of(attention, attention.v_proj.bias).to(context.dtype)
    return context.addcmul(mass, bias), weights.view(*probes.shape[:3], -1)


def _fused(
    attention: Any, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, **more: Any
) -> Tensor:
    """All are (B, length, heads, width). A CPU's kernel gains nothing from fewer bits."""
    dtype = torch.float32 if queries.is_cpu else queries.dtype
    q, k, v = (each.transpose(1, 2).to(dtype) for each in (queries, keys, values))
    with torch.autocast("cpu", enabled=False):
        context = scaled_dot_product_attention(
            q,
            k,
            v,
            attn_mask=None if mask is None else mask[:, None, None],
            dropout_p=attention.dropout_module.p * attention.training,
            **more,
        )
    return context.transpose(1, 2).to(queries.dtype)


def heads_of(attention: Any, states: Tensor) -> Tensor:
    return torch.unflatten(states, -1, (attention.num_heads, -1))
