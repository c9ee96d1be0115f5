"""Checkpoints that are whole under every one of their names, whenever the process dies."""

import argparse
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils

from fairseq_cls.errors import disk_full, is_disk_full


def allow_stored_arguments() -> None:
    """Checkpoints hold their command line as a Namespace, which torch refuses to load by default.

    Allowing that one class keeps `weights_only` on, so a checkpoint still cannot run code.
    """
    torch.serialization.add_safe_globals([argparse.Namespace])


def save_atomically() -> None:
    checkpoint_utils.torch_persistent_save = _save
    checkpoint_utils.PathManager = _Linking


class _Linking(checkpoint_utils.PathManager):
    """fairseq copies a checkpoint to its other names in place. A link also takes no space."""

    @staticmethod
    def copy(source: str, target: str, overwrite: bool = False) -> bool:
        def link(draft: Path) -> None:
            try:
                draft.hardlink_to(source)
            except OSError:  # not every file system has them
                shutil.copyfile(source, draft)

        _replace(Path(target), link)
        return True


def _save(state: Any, filename: str, async_write: bool = False) -> None:
    """fairseq's own tries again at the end of the same file, and leaves that file behind."""

    def write(draft: Path) -> None:
        with draft.open("wb") as stream:
            torch.save(state, stream)
            stream.flush()
            os.fsync(stream.fileno())  # a node can lose power

    _replace(Path(filename), write)


def _replace(path: Path, fill: Callable[[Path], None]) -> None:
    draft = path.with_name("checkpoint.partial")
    try:
        draft.unlink(missing_ok=True)  # a killed process's could be a link to a good checkpoint
        fill(draft)
        draft.replace(path)
    except Exception as error:
        if is_disk_full(error):
            raise disk_full(path.parent.resolve()) from None
        raise
    finally:
        draft.unlink(missing_ok=True)
