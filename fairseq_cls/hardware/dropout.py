"""Dropout for one random number a call, where torch's draws one for each element."""

import numpy as np
import torch
from torch import Tensor

_OFFSETS = 2**20
_noise: dict[tuple[float, torch.dtype], Tensor] = {}


def dropout(states: Tensor, p: float, train: bool) -> Tensor:
    """The mask is a window on one long random sequence. torch's generator picks its place.

    So a seed gives the same masks, as resuming and recomputed activations need, and the backward
    pass keeps no mask of its own.
    """
    if not (train and p):
        return states
    start, size = int(torch.randint(_OFFSETS, ())), states.numel()
    noise = _noise.get(key := (p, states.dtype))
    if noise is None or len(noise) < _OFFSETS + size:
        # A longer sequence begins as a shorter one does, so earlier batches change no mask.
        draws = np.random.default_rng(0).random(_OFFSETS + size + size // 4, np.float32)
        kept = torch.from_numpy(draws >= p).to(states.dtype)
        noise = _noise[key] = kept.div_(1 - p) if p < 1 else kept
    return states * noise[start : start + size].view(states.shape)
