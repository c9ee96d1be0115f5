"""Workarounds for faults in fairseq. Each has a test in tests/test_compat.py."""

import argparse
import importlib
import logging
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor


def import_fairseq_quietly() -> None:
    """Importing fairseq sets the whole program's logging to DEBUG, unless a handler is in place."""
    # Its decoder's masks draw this from torch, which still reads them rightly.
    warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask and attn_mask")
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")  # from torch 2.14
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        importlib.import_module("fairseq")
    finally:
        logging.root.removeHandler(placeholder)


def allow_checkpoint_arguments() -> None:
    """Checkpoints hold their command line as a Namespace, which torch refuses to load by default.

    Allowing that one class keeps `weights_only` on, so a checkpoint still cannot run code.
    """
    torch.serialization.add_safe_globals([argparse.Namespace])


def mend_mixed_precision() -> None:
    """Under --amp fairseq unscales torch's optimizer, and steps its own wrapper around that.

    The scaler takes the wrapper for another optimizer, and unscales the gradients again.
    """

    def step(self: Any) -> None:
        self.scaler.step(self.optimizer)
        self.scaler.update()

    importlib.import_module("fairseq.optim.amp_optimizer").AMPOptimizer.step = step


def with_last_batch(batches: Sequence[np.ndarray], indices: np.ndarray) -> list[np.ndarray]:
    """fairseq drops the last batch unless its size suits --required-batch-size-multiple."""
    dropped = indices[sum(map(len, batches)) :]
    return [*batches, dropped] if len(dropped) else list(batches)


def mend_repeat_blocking(generator: torch.nn.Module, separator: int = -1) -> None:
    """Without its CUDA extension, fairseq looks for repeats in the padding and blocks none.

    What follows a `separator` may repeat what came before it, as a translation repeats names.
    """
    if blocker := getattr(generator, "repeat_ngram_blocker", None):
        generator.repeat_ngram_blocker = _RepeatBlocker(blocker.no_repeat_ngram_size, separator)


def forbid_pieces(generator: Any, ids: Sequence[int]) -> None:
    """As its --tokens-to-suppress, which its tasks have no way to pass on."""
    generator.token_indices_to_suppress = torch.tensor(ids, dtype=torch.long)


class _RepeatBlocker(torch.nn.Module):
    def __init__(self, size: int, separator: int) -> None:
        super().__init__()
        self.size, self.separator = size, separator

    def forward(self, tokens: Tensor, lprobs: Tensor, _rows: int, _beam: int, step: int) -> Tensor:
        if step >= self.size:
            ngrams = tokens[:, 1 : step + 1].unfold(1, self.size, 1)
            would_repeat = (ngrams[:, :, :-1] == ngrams[:, -1:, 1:]).all(dim=2)
            part = tokens[:, 1 : step + 1].eq(self.separator).cumsum(dim=1)
            would_repeat &= part[:, : ngrams.size(1)] == part[:, -1:]
            rows, starts = would_repeat.nonzero(as_tuple=True)
            lprobs[rows, ngrams[rows, starts, -1]] = -torch.inf
        return lprobs
