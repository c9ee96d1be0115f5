"""The pieces that one update scores on a CPU, where scoring all would take most of its time."""

import math

import torch
from torch import Tensor

from fairseq_cls.models.copying.decoder import CopyingDecoder, Shortlist
from fairseq_cls.text.vocabulary import SPECIALS

COMMONEST, SUGGESTED, DRAWN = 1000, 2000, 1000
SAMPLED_PIECES = COMMONEST + SUGGESTED + DRAWN


def sample_pieces(decoder: CopyingDecoder, features: Tensor, previous: Tensor) -> Shortlist:
    """The batch's own, the likely ones, and a few that stand for all the rest (Jean et al. 2015).

    Those few are weighted, so that the sum under the softmax is right on average.
    """
    size = max(decoder.lexicon.size, int(previous.max()) + 1)
    is_listed = torch.arange(size) < len(SPECIALS)
    is_listed[previous] = True
    votes = _votes(decoder, features, size)
    for merits, count in ((decoder.lexicon.log_counts[:size], COMMONEST), (votes, SUGGESTED)):
        is_listed[merits.topk(min(count, size)).indices] = True
    (listed,), (others,) = (each.nonzero(as_tuple=True) for each in (is_listed, ~is_listed))
    drawn = others[torch.randperm(len(others))[:DRAWN]]
    pieces = torch.cat([listed, drawn])
    weights = ~is_listed[pieces] * math.log(max(len(others) / DRAWN, 1))
    places = torch.full((len(decoder.dictionary),), len(pieces))
    places[pieces] = torch.arange(len(pieces))
    embeddings, prior = decoder.embed_tokens.table.weight[pieces], decoder.lexicon.prior()[pieces]
    return Shortlist(embeddings, prior + weights.to(prior.dtype), len(pieces), places.take)


@torch.no_grad()
def _votes(decoder: CopyingDecoder, features: Tensor, size: int) -> Tensor:
    """How strongly the pointer suggests each piece, over the whole batch."""
    own = decoder.parts(features)
    attention = own.pieces.flatten().bincount(own.weights.flatten())
    (pointed,) = attention.nonzero(as_tuple=True)
    neighbours, shares = decoder.lexicon(pointed)
    votes = shares * attention[pointed, None]
    return torch.bincount(neighbours.flatten(), votes.flatten(), size)[:size]
