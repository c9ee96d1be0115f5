"""Writing fairseq's binary data from ids: the bytes of fairseq-preprocess, with no text between."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from fairseq.data.indexed_dataset import data_file_path, index_file_path, make_builder


def write_stream(prefix: Path, rows: Iterable[list[int]], dictionary_size: int) -> None:
    builder = make_builder(data_file_path(str(prefix)), "mmap", dictionary_size)
    for ids in rows:
        builder.add_item(torch.from_numpy(np.array(ids)))
    builder.finalize(index_file_path(str(prefix)))


def copy_stream(prefix: Path, copy: Path) -> None:
    for file_of in (data_file_path, index_file_path):
        shutil.copyfile(file_of(str(prefix)), file_of(str(copy)))
