"""fairseq's decoder with a pointer, whose piece is copied or else suggests its translations."""

from argparse import Namespace
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import torch
from fairseq.data import Dictionary
from fairseq.models.transformer import TransformerDecoder
from torch import Tensor, nn
from torch.nn.functional import embedding, linear, pad, softplus

from fairseq_cls.data.dataset import PAD
from fairseq_cls.models.copying.embedding import ProjectedEmbedding, StandardEmbedding
from fairseq_cls.models.copying.lexicon import Lexicon
from fairseq_cls.models.copying.words import KnownWords
from fairseq_cls.models.kind import with_width

_POINTED = 16  # positions; the others have next to no weight
_RECENT = 8  # pieces of the summary that are compared with the document's
_LEXICON_WEIGHT = 3000.0
_HASTE = 4.0  # a lone number must move further than Adam would take it
_LEAST = 1e-12


class Shortlist(NamedTuple):
    """The pieces that get a probability. The first are generated, and the others only copied."""

    embeddings: Tensor
    prior: Tensor
    """Both are of the generated ones."""
    size: int
    place: Callable[[Tensor], Tensor] = torch.clone
    """From ids to columns. A piece that it lacks gets one past the last."""


class Features(NamedTuple):
    """All that a token's probabilities depend on. As one vector, they are the decoder's output."""

    state: Tensor
    weights: Tensor
    """The pointer's, on the positions where they are highest."""
    copied: Tensor
    """The part of each that is the probability of copying."""
    pieces: Tensor
    """Those at these positions."""
    recent: Tensor
    """The summary's last pieces."""


class CopyingDecoder(TransformerDecoder):
    """Its logits are log-probabilities."""

    shares_documents = True
    """A search may give it one for a whole beam."""

    def __init__(self, args: Namespace, dictionary: Dictionary, table: StandardEmbedding) -> None:
        width, theirs = args.decoder_embed_dim, table.weight.size(1)
        embeddings, to_table = ProjectedEmbedding(table, width), nn.Linear(width, theirs)
        super().__init__(args, dictionary, embeddings, output_projection=to_table)
        self.embed_scale = 1.0
        self.lexicon = Lexicon(len(dictionary), translates=not table.weight.requires_grad)
        self.known_words = KnownWords()
        self.pointer = nn.Linear(width, theirs)
        self.gate, self.gate_of_piece = nn.Linear(width, 1), nn.Linear(theirs, 1, bias=False)
        # At first, only a name that has been begun counts: it goes on with the next piece.
        self.follows = nn.Parameter(torch.tensor([[1.0, 0, 0], [0, 0, 0]]))
        self.repeats = nn.Parameter(torch.zeros(2, _RECENT))

    def forward(
        self, previous: Tensor, encoder_out: dict[str, Any], incremental_state: Any = None
    ) -> tuple[Tensor, dict[str, Any]]:
        """Over the whole dictionary, for fairseq's search."""
        states, extra = self.extract_features(previous, encoder_out, incremental_state)
        features, weights = self.point(states, previous, encoder_out)
        generated = self.lexicon.size
        if incremental_state is None:
            generated = max(generated, int(previous.max()) + 1)
        shortlist = self.shortlist(generated)._replace(size=len(self.dictionary))
        return self.log_probs(features, shortlist), {**extra, "attn": [weights]}

    def output_layer(self, features: Tensor, size: int = 0) -> Tensor:
        """Of the pieces that it generates, or of the first `size` if that is more."""
        return self.log_probs(features, self.shortlist(max(size, self.lexicon.size)))

    def get_normalized_probs(self, output: Any, log_probs: bool, sample: Any = None) -> Tensor:
        logits: Tensor = output[0]
        return logits if log_probs else logits.exp()

    def point(
        self, states: Tensor, previous: Tensor, encoded: dict[str, Any]
    ) -> tuple[Tensor, Tensor]:
        """The features, and the pointer's weights. `states` are those of the last positions."""
        document, (tokens,) = encoded["encoder_out"][0].transpose(0, 1), encoded["src_tokens"]
        shape, states = states.shape[:2], states.reshape(len(tokens), -1, states.size(-1))
        recent = pad(previous, (_RECENT - 1, 0), value=PAD).unfold(1, _RECENT, 1)[:, -shape[1] :]
        recent = recent.reshape(len(tokens), -1, _RECENT)
        scores = (self.pointer(states) @ document.mT).float() * document.size(-1) ** -0.5
        scores = scores + self._coverage(tokens, recent)
        weights = scores.masked_fill(tokens.eq(PAD)[:, None], -torch.inf).softmax(dim=-1)
        gates = (self.gate(states) + self.gate_of_piece(document).mT - 1).float().sigmoid()
        top, places = weights.topk(min(_POINTED, tokens.size(1)))
        pointed = (
            top,
            top * gates.gather(2, places),
            tokens.gather(1, places.flatten(1)).view_as(top),
        )
        parts = states, *(pad(each, (0, _POINTED - top.size(2))) for each in pointed), recent
        features = torch.cat([part.float() for part in parts], dim=2)
        return features.view(*shape, -1), weights.view(*shape, -1)

    def parts(self, features: Tensor) -> Features:
        sizes = [self.embed_dim, *[_POINTED] * 3, _RECENT]
        state, weights, copied, pieces, recent = torch.split(features, sizes, dim=-1)
        return Features(state, weights, copied, pieces.long(), recent.long())

    def shortlist(self, size: int) -> Shortlist:
        return Shortlist(self.embed_tokens.table.weight[:size], self.lexicon.prior()[:size], size)

    def repetition(self, recent: Tensor) -> Tensor:
        """What is added to the logit of each, by how far back it is and how common."""
        commonness = self.lexicon.log_counts[recent] / 3 - 1
        return (_HASTE * (self.repeats[0] + self.repeats[1] * commonness) * recent.ne(PAD)).float()

    def log_probs(self, features: Tensor, shortlist: Shortlist) -> Tensor:
        """A pass over every piece takes as long as a layer, so only those that change are met."""
        own = self.parts(features.flatten(0, -2))
        generated = with_width(self._logits(own, shortlist).log_softmax(dim=1), shortlist.size)
        rest = (1 - own.copied.sum(dim=1, keepdim=True)).clamp(min=_LEAST).log()
        columns, copied = _within(shortlist.size, shortlist.place(own.pieces), own.copied)
        totals = (columns[:, None].eq(columns[..., None]) * copied[:, None]).sum(dim=2) + _LEAST
        gains = softplus(totals.log() - rest - generated.gather(1, columns))
        # Where several positions have one piece, each adds its share of the gain.
        mixed = (generated + rest).scatter_add_(1, columns, gains * copied / totals)
        return mixed.view(*features.shape[:-1], shortlist.size)

    def _logits(self, own: Features, shortlist: Shortlist) -> Tensor:
        embeddings, prior, _, place = shortlist
        query = self.output_projection(own.state.to(embeddings.dtype))
        logits = linear(query * (0.1 / self.embed_tokens.table.spread), embeddings, prior).float()
        logits.scatter_add_(1, *_within(len(prior), place(own.recent), self.repetition(own.recent)))
        distinct, which = torch.unique(own.pieces, return_inverse=True)
        neighbours, shares = self.lexicon(distinct)
        neighbours, shares = _within(len(prior), place(neighbours), shares)
        columns = embedding(which, neighbours).flatten(1)
        votes = (embedding(which, shares) * (_LEXICON_WEIGHT * own.weights)[..., None]).flatten(1)
        totals = torch.zeros_like(logits).scatter_add_(1, columns, votes).gather(1, columns)
        return logits.scatter_add_(1, columns, totals.log1p() * votes / (totals + _LEAST))

    def _coverage(self, tokens: Tensor, recent: Tensor) -> Tensor:
        """For the positions next to what was just copied or translated, and for those that were."""
        nearest = self.lexicon.neighbours[tokens][..., :3].unbind(dim=2)
        same, *alike = (each[:, None, None].eq(recent[..., None]) for each in (tokens, *nearest))
        signs = []
        for matches in (same, reduce(torch.logical_or, alike)):
            last = matches[:, :, -1] & tokens.ne(PAD)[:, None]
            signs += [pad(last, (1, -1)), pad(last, (-1, 1)), matches.any(dim=2)]
        return (_HASTE * self.follows.flatten().float() * torch.stack(signs, dim=3)).sum(dim=3)


def _within(size: int, columns: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """What is meant for a later column adds nothing."""
    return columns.clamp(max=size - 1), values * (columns < size)
