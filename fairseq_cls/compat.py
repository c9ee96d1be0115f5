"""Workarounds for faults in fairseq. Each has a test in tests/test_compat.py."""

import argparse
import importlib
import logging
from collections.abc import Sequence

import numpy as np
import torch


def import_fairseq_quietly() -> None:
    """Importing fairseq sets the whole program's logging to DEBUG, unless a handler is in place."""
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


def with_last_batch(batches: Sequence[np.ndarray], indices: np.ndarray) -> list[np.ndarray]:
    """fairseq drops the last batch unless its size suits --required-batch-size-multiple."""
    dropped = indices[sum(map(len, batches)) :]
    return [*batches, dropped] if len(dropped) else list(batches)
