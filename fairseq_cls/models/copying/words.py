"""Whether a word is one that a model has met, kept as a Bloom filter and so without the words."""

import hashlib
from collections.abc import Iterable

import torch
from torch import Tensor, nn

_BITS, _HASHES = 2**21, 3  # 100,000 words pass one invented word in 400


class KnownWords(nn.Module):
    bits: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("bits", torch.zeros(_BITS // 8, dtype=torch.uint8))

    def add(self, words: Iterable[str]) -> None:
        bits = bytearray(self.bits.cpu().numpy())
        for word in set(words):
            for place in _places(word):
                bits[place // 8] |= 1 << place % 8
        self.bits.copy_(torch.frombuffer(bits, dtype=torch.uint8))

    def unknown(self, words: Iterable[str]) -> set[str]:
        bits = self.bits.cpu().numpy().data
        return {w for w in words if not all(bits[p // 8] >> p % 8 & 1 for p in _places(w))}


def _places(word: str) -> list[int]:
    digest = hashlib.blake2b(word.encode(), digest_size=4 * _HASHES).digest()
    return [int.from_bytes(digest[4 * n : 4 * n + 4]) % _BITS for n in range(_HASHES)]
