"""One table of embeddings for reading and writing, on the scale of a layer's states."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from fairseq_cls.data.dataset import PAD


class StandardEmbedding(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self, table: nn.Embedding) -> None:
        super().__init__()
        self.weight = table.weight
        self.register_buffer("centre", torch.zeros(table.embedding_dim))
        self.register_buffer("spread", torch.ones(()))
        self.measure()

    @torch.no_grad()
    def measure(self) -> None:
        self.centre.copy_(self.weight.mean(dim=0))
        self.spread.copy_((self.weight - self.centre).std())

    def forward(self, tokens: Tensor) -> Tensor:
        return (embedding(tokens, self.weight) - self.centre) / self.spread


class ProjectedEmbedding(nn.Module):
    """For a decoder of another width."""

    def __init__(self, table: StandardEmbedding, width: int) -> None:
        super().__init__()
        self.table, self.embedding_dim, self.padding_idx = table, width, PAD
        self.projection = nn.Linear(table.weight.size(1), width)

    def forward(self, tokens: Tensor) -> Tensor:
        projected: Tensor = self.projection(self.table(tokens))
        return projected
