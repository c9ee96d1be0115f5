"""Which pieces a decoder writes, and which of them each piece of a document suggests."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

_NEIGHBOURS = 48
_SHARPNESS = 20.0
_HASTE = 25.0  # a rare piece has few updates in which to learn its translations
_UNSEEN = 0.1  # the count of a piece that no summary has
_REMEMBERED = 5000  # what the counts of an earlier training add up to
_AT_ONCE = 2048


class Lexicon(nn.Module):
    """A multilingual encoder's embeddings put translations side by side, so it starts from those.

    A decoder generates only the dictionary's first `size` pieces, which is why a cut vocabulary
    begins with the summaries' language. It can copy any.
    """

    millionths: Tensor
    """Each piece's share of the training summaries."""
    log_counts: Tensor
    neighbours: Tensor
    cosines: Tensor
    generated: Tensor

    def __init__(self, pieces: int, translates: bool) -> None:
        """One that `translates` nothing suggests each piece itself."""
        super().__init__()
        shape = pieces, min(_NEIGHBOURS, pieces) if translates else 1
        self.register_buffer("millionths", torch.zeros(pieces, dtype=torch.int32))
        self.register_buffer("log_counts", torch.zeros(pieces))
        self.register_buffer("neighbours", torch.arange(pieces)[:, None].repeat(1, shape[1]).int())
        self.register_buffer("cosines", torch.zeros(shape))
        self.register_buffer("generated", torch.tensor(pieces))
        self.bias, self.offsets = (
            nn.Parameter(torch.zeros(pieces)),
            nn.Parameter(torch.zeros(shape)),
        )
        self.sharpness = nn.Parameter(torch.ones(()))
        self.size, self._translates = pieces, translates
        self.register_load_state_dict_post_hook(Lexicon._note_size)  # type: ignore[no-untyped-call]

    @torch.no_grad()
    def adapt(self, table: Tensor, read: Tensor, written: Tensor, remembers: bool) -> None:
        """To each piece's count in the documents and in the summaries of a new training."""
        counts = written + remembers * self.millionths * (_REMEMBERED / 1e6)
        self.millionths.copy_(1e6 * counts / counts.sum())
        self.log_counts.copy_((counts + _UNSEEN).log())
        if not self._translates:
            return
        seen, count = counts > _UNSEEN, self.neighbours.size(1)
        self.generated.fill_(max(int(seen.nonzero().max()) + 1, count))
        self._note_size()
        # Without its language's mean, an embedding says what a piece means.
        targets = normalize(table[: self.size] - table[seen].mean(dim=0))
        sources = normalize(table - table[read > 0].mean(dim=0))
        prior = self.log_counts[: self.size] / 4 / _SHARPNESS
        for start in range(0, len(table), _AT_ONCE):
            cosines = sources[(rows := slice(start, start + _AT_ONCE))] @ targets.T
            nearest = (cosines + prior).topk(count).indices
            is_same = nearest[:, :, None] == self.neighbours[rows][:, None]
            self.offsets[rows] = (is_same * self.offsets[rows][:, None]).sum(dim=2)
            self.neighbours[rows], self.cosines[rows] = nearest, cosines.gather(1, nearest)

    def prior(self) -> Tensor:
        return self.bias + self.log_counts / 2

    def forward(self, pieces: Tensor) -> tuple[Tensor, Tensor]:
        """The neighbours of each, and their probabilities."""
        neighbours = self.neighbours[pieces].long()
        prior = self.prior().index_select(0, neighbours.flatten()).view_as(neighbours)
        scores = _SHARPNESS * self.sharpness * self.cosines[pieces] + prior / 2
        return neighbours, (scores + _HASTE * embedding(pieces, self.offsets)).float().softmax(-1)

    def _note_size(self, *_: Any) -> None:
        """So that no update waits for a GPU to tell it."""
        self.size = int(self.generated)
