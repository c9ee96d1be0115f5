"""Batches of documents and summaries for the student, and the same rows for the teacher."""

import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from fairseq.data import BaseWrapperDataset, FairseqDataset
from fairseq.data.data_utils import collate_tokens
from fairseq.tasks.translation import load_langpair_dataset
from fairseq.utils import apply_to_sample
from torch import Tensor

from fairseq_cls.data.codec import Codec, Truncation
from fairseq_cls.data.folder import STUDENT_ROLES, TEACHER, DataFolder, role_pairs, roles_of
from fairseq_cls.data.links import Links
from fairseq_cls.errors import UserError
from fairseq_cls.files.lines import batched
from fairseq_cls.text.vocabulary import SPECIALS
from fairseq_cls.text.words import unicode_tokens

logger = logging.getLogger(__name__)

PAD, END = SPECIALS.index("<pad>"), SPECIALS.index("</s>")
_COUNTED_AT_ONCE = 10_000


class Truncated(BaseWrapperDataset):
    """Stored rows, as the model with this codec gets them.

    If it has marks, each row is stored after that of its language.
    """

    def __init__(self, dataset: FairseqDataset, codec: Codec) -> None:
        super().__init__(dataset)
        self.codec, self._start = codec, int(bool(codec.marks))

    def mark(self, index: int) -> int:
        return int(self.dataset[index][0])

    def truncation(self) -> Truncation:
        sizes, limit = np.asarray(self.dataset.sizes) - self._start, self.codec.max_length
        result = Truncation(limit, texts=int((sizes <= limit).sum()))
        for size in sizes[sizes > limit].tolist():
            result.add(size, limit)
        return result

    def __getitem__(self, index: int) -> Tensor:
        return self.codec.shorten(self.dataset[index][self._start :])

    @property
    def sizes(self) -> np.ndarray:
        stored = np.asarray(self.dataset.sizes, dtype=np.int64)
        return np.asarray(np.minimum(stored - self._start, self.codec.max_length))


class SummaryDataset(FairseqDataset):
    """Line-aligned streams by role. Only "document" is required."""

    def __init__(
        self,
        streams: dict[str, Truncated],
        seed: int,
        links: Mapping[str, Links] | None = None,
        marks: Mapping[str, int] | None = None,
    ) -> None:
        """`links` are by teacher, and the `marks` of `network_input` by the summary's role."""
        self.streams, self.seed, self.links, self.marks = streams, seed, links or {}, marks or {}
        student = [streams[role].sizes for role in STUDENT_ROLES if role in streams]
        self.sizes = np.stack(student, axis=1)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"id": index, **{role: stream[index] for role, stream in self.streams.items()}}

    def collater(self, samples: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """Rows keep their order and are padded on the right, in every stream."""
        if not samples:
            return {}
        rows = {role: [sample[role] for sample in samples] for role in self.streams}
        batch: dict[str, Any] = {
            "id": torch.tensor([sample["id"] for sample in samples]),
            "nsentences": len(samples),
            "ntokens": sum(map(len, rows.get("summary", rows["document"]))),
        }
        for document, summary in role_pairs(rows):
            owner, summaries = summary.removesuffix("summary"), rows.get(summary)
            inputs = network_input(rows[document], summaries, self.marks.get(summary, END))
            if summaries and (stream := self.streams[summary]).codec.marks:
                marks = list(map(stream.mark, batch["id"].tolist()))
                inputs["prev_output_tokens"][:, 0] = torch.tensor(marks)
            batch[f"{owner or 'net_'}input"] = inputs
            batch[f"{owner}target"] = collate_tokens(summaries, PAD) if summaries else None
        for teacher, links in self.links.items():
            lengths = (batch[f"{name}_input"]["src_lengths"] for name in (teacher, "net"))
            batch[f"{teacher}_links"] = links.batch(batch["id"].tolist(), *lengths)
        return batch

    def size(self, index: int) -> tuple[int, ...]:
        return tuple(self.sizes[index])

    def num_tokens(self, index: int) -> int:
        return int(self.sizes[index].max())

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return np.asarray(self.sizes[indices].max(axis=1))

    def ordered_indices(self) -> np.ndarray:
        """By length. Ties break by the seed alone, so that a resumed run has the same batches."""
        ties = np.random.default_rng(self.seed).permutation(len(self))
        return np.lexsort((ties, *self.sizes.T[::-1])).astype(np.int64)

    def filter_indices_by_size(
        self, indices: np.ndarray, max_sizes: object
    ) -> tuple[np.ndarray, list[int]]:
        return indices, []  # already truncated

    def batch_by_size(self, indices: np.ndarray, *args: Any, **kwargs: Any) -> list[np.ndarray]:
        """fairseq drops the last batch unless its size suits --required-batch-size-multiple."""
        batches = list(super().batch_by_size(indices, *args, **kwargs))
        dropped = indices[sum(map(len, batches)) :]
        return [*batches, dropped] if len(dropped) else batches

    @property
    def supports_prefetch(self) -> bool:
        return all(stream.supports_prefetch for stream in self.streams.values())

    def prefetch(self, indices: Sequence[int]) -> None:
        for stream in self.streams.values():
            stream.prefetch(indices)


def in_parts(batch: dict[str, Any], most_pieces: int) -> list[dict[str, Any]]:
    """Runs of its rows whose documents, with their padding, keep within `most_pieces`."""
    count, width = batch["net_input"]["src_tokens"].shape
    size = max(most_pieces // width, 1)
    runs = (slice(start, start + size) for start in range(0, count, size))
    parts = [apply_to_sample(itemgetter(rows), batch) for rows in runs]
    return [
        part | {"nsentences": len(part["id"]), "ntokens": int(part["target"].ne(PAD).sum())}
        for part in parts
    ]


def network_input(
    documents: Sequence[Tensor], summaries: Sequence[Tensor] | None = None, mark: int = END
) -> dict[str, Tensor]:
    """The decoder reads `mark` first, which can tell it the language to write."""
    net_input = {
        "src_tokens": collate_tokens(documents, PAD),
        "src_lengths": torch.tensor([len(document) for document in documents]),
    }
    if summaries:
        shifted = collate_tokens(summaries, PAD, mark, move_eos_to_beginning=True)
        net_input["prev_output_tokens"] = shifted
    return net_input


def load_streams(
    folder: DataFolder,
    split: str,
    codecs: Mapping[str, Codec],
    *,
    impl: str | None = None,
    combine: bool = False,
) -> dict[str, Truncated]:
    """The streams of the roles in `codecs`."""
    streams = {
        role: Truncated(rows, codecs[role])
        for pair in role_pairs(codecs)
        for role, rows in zip(pair, _load_pair(folder, split, pair, impl, combine), strict=True)
        if rows is not None
    }
    if len({len(stream) for stream in streams.values()}) > 1:
        counts = [f"{folder.roles[role]} has {len(rows)}" for role, rows in streams.items()]
        raise UserError(
            f"{folder.path}: the streams of {split} differ in their number of rows: "
            f"{', '.join(counts)}. Preprocess files with one line for each example."
        )
    for role, stream in streams.items():
        if (truncation := stream.truncation()).cut:
            logger.warning("%s, %s: %s", split, role, truncation.describe("rows"))
    return streams


def load_links(
    folder: DataFolder, split: str, kind: str, streams: dict[str, Truncated], teacher: str = TEACHER
) -> Links:
    stored = (streams[role].dataset.sizes for role in (roles_of(teacher)[0], "document"))
    return Links(folder.path, split, kind, *stored)


class TrainingText:
    """The stored rows of two roles. They are read only if something is asked of them."""

    def __init__(self, folder: DataFolder, split: str, roles: tuple[str, str], impl: str | None):
        self._rows = cache(partial(_load_pair, folder, split, roles, impl, combine=True))
        self._codecs = [folder.codec(role) for role in roles]

    def counts(self) -> tuple[Tensor, Tensor]:
        """Of each piece, in the documents and in the summaries."""
        counts = [torch.zeros(len(codec.dictionary)) for codec in self._codecs]
        for side, total in enumerate(counts):
            for chunk in batched(self._side(side), _COUNTED_AT_ONCE):
                total += torch.cat(chunk).bincount(minlength=len(total))
        return counts[0], counts[1]

    def words(self) -> Iterator[str]:
        """Of the summaries."""
        codec, rows = self._codecs[1], self._stream(1)
        languages = dict(
            zip(map(codec.dictionary.index, codec.marks), codec.languages, strict=True)
        )
        for row, ids in enumerate(self._side(1)):
            lang = languages[rows.mark(row)] if languages else codec.lang
            yield from unicode_tokens(codec.decode(ids), lang)

    def _stream(self, side: int) -> Truncated:
        return Truncated(self._rows()[side], self._codecs[side].with_limit(sys.maxsize))

    def _side(self, side: int) -> Iterator[Tensor]:
        rows = self._stream(side)
        return (rows[row] for row in range(len(rows)))


def _load_pair(
    folder: DataFolder, split: str, roles: tuple[str, str], impl: str | None, combine: bool
) -> tuple[FairseqDataset, FairseqDataset | None]:
    source, target = (folder.roles[role] for role in roles)
    dictionaries = [folder.codec(role).dictionary for role in roles]
    try:
        pair = load_langpair_dataset(
            str(folder.path), split, source, dictionaries[0], target, dictionaries[1],
            combine=combine, dataset_impl=impl, upsample_primary=1, left_pad_source=False,
            left_pad_target=False, max_source_positions=None, max_target_positions=None,
        )  # fmt: skip
    except FileNotFoundError:
        raise UserError(
            f"{folder.path} has no {split} split of {source}-{target}. "
            "Prepare that split, or choose another."
        ) from None
    except AssertionError:
        raise UserError(
            f"{folder.path}: {source} and {target} differ in their number of {split} rows. "
            "Preprocess files with one line for each example."
        ) from None
    return pair.src, pair.tgt
