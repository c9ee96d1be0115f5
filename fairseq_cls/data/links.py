"""Streams that join the pieces of the teacher's document to those of the student's.

Both are fairseq indexed datasets with one row for each example. A row starts with the lengths of
the two documents that it was made for, so that it is never read against other ones.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from fairseq.data.indexed_dataset import MMapIndexedDataset, MMapIndexedDatasetBuilder
from torch import Tensor

from fairseq_cls.errors import UserError

ALIGNMENT = "alignment"
"""For each piece of the teacher's document, a position in the student's, or -1."""
TRANSLATOR_ATTENTION = "translator_attention"
"""Triples of the teacher's position, the student's position and a weight in thousandths."""


def write_links(
    folder: Path, split: str, kind: str, rows: Iterable[tuple[Sequence[int], Sequence[int]]]
) -> None:
    """Each row is the two lengths, the teacher's first and with their end marks, and the links."""
    builder = MMapIndexedDatasetBuilder(folder / f"{split}.{kind}.bin", dtype=np.int32)
    for lengths, links in rows:
        builder.add_item(torch.tensor([*lengths, *links]))
    builder.finalize(folder / f"{split}.{kind}.idx")


class Links:
    def __init__(
        self, folder: Path, split: str, kind: str, teacher: np.ndarray, student: np.ndarray
    ) -> None:
        """`teacher` and `student` are the documents' stored lengths, which every row must fit."""
        self.kind, path = kind, folder / f"{split}.{kind}"
        again = "fairseq-cls backtranslate" + " --relay dense" * (kind == TRANSLATOR_ATTENTION)
        if not MMapIndexedDataset.exists(str(path)):
            raise UserError(
                f"{path}.bin or its .idx is missing, and teaching attention needs them. "
                f"Make the data with {again}, or pass --teach generation."
            )
        try:
            self._rows = MMapIndexedDataset(str(path))
            misfit = self._misfit(teacher, student)
        except (AssertionError, ValueError):  # how fairseq and numpy answer a cut or foreign file
            misfit = "it is damaged"
        if misfit:
            fix = f"Make the data again with {again}."
            raise UserError(f"{path}.bin does not fit its data: {misfit}. {fix}")

    def batch(self, indices: Sequence[int], teacher: Tensor, student: Tensor) -> Tensor:
        """For documents that were truncated to the lengths `teacher` and `student`.

        Returns (B, document) positions or (B, document, source) weights. Padding, end marks and
        whatever was truncated on either side link to nothing.
        """
        shape = len(indices), int(teacher.max()), int(student.max())
        batch = torch.full(shape[:2], -1) if self.kind == ALIGNMENT else torch.zeros(shape)
        for row, index in enumerate(indices):
            origins, targets, weights = self._unpack(self._rows[index][2:])
            kept = (origins < teacher[row] - 1) & (targets < student[row] - 1)
            if weights is None:
                batch[row, origins[kept]] = targets[kept]
            else:
                batch[row, origins[kept], targets[kept]] = weights[kept] / 1000
        return batch

    def _unpack(self, links: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        if self.kind == ALIGNMENT:
            return torch.arange(len(links)), links, None
        return links[0::3], links[1::3], links[2::3]

    def _misfit(self, teacher: np.ndarray, student: np.ndarray) -> str | None:
        if len(self._rows) != len(teacher):
            return f"it has {len(self._rows)} rows, and the documents have {len(teacher)}"
        for index, lengths in enumerate(zip(teacher.tolist(), student.tolist(), strict=True)):
            row = self._rows[index].numpy()
            if tuple(row[:2]) != lengths:
                return (
                    f"row {index + 1} was made for documents of {row[0]} and {row[1]} pieces, "
                    f"and they have {lengths[0]} and {lengths[1]}"
                )
            if self.kind == ALIGNMENT and (
                len(row) != lengths[0] + 1 or row[2:].max(initial=-1) >= lengths[1] - 1
            ):
                return f"row {index + 1} points outside its documents"
        return None
