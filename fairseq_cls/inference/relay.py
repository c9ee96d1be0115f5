"""The relay for one example, as the criterion gen_attn_teach sees it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fairseq_cls.data.dataset import SummaryDataset, load_links, load_streams
from fairseq_cls.data.folder import STUDENT_ROLES, TEACHER, TEACHER_ROLES, DataFolder
from fairseq_cls.data.links import ALIGNMENT, TRANSLATOR_ATTENTION
from fairseq_cls.errors import UserError, check_range
from fairseq_cls.files.lines import read_lines
from fairseq_cls.losses.relay import relay_attention, relay_densely
from fairseq_cls.store.checkpoint import read_model


@dataclass(frozen=True)
class RelayExample:
    line: int
    summary: list[str]
    document: list[str]
    source: list[str]
    """These three are pieces, with their end marks."""
    teacher: np.ndarray
    """(summary, document)"""
    alignment: np.ndarray
    """(document, source)"""
    target: np.ndarray
    """(summary, source)"""
    student: np.ndarray
    """(summary, source)"""


@torch.no_grad()
def trace_relay(
    data: Path,
    teacher: Path,
    student: Path,
    *,
    split: str,
    line: int | None,
    k: int,
    layer: int | None,
    dense: bool,
) -> RelayExample:
    """`line` is that of the user's file, by default the split's first. `layer` counts from 1."""
    folder, limits, networks = DataFolder.open(data), {}, []
    for path, roles in ((teacher, TEACHER_ROLES), (student, STUDENT_ROLES)):
        (model := read_model(path)).check_data(folder, roles)
        network = model.build(*(folder.codec(role).dictionary for role in roles)).eval()
        check_range("--attention-layer", layer or 1, 1, network.decoder.num_layers)
        networks.append(network)
        for role, most in zip(roles, network.max_positions(), strict=True):
            limits[role] = min(folder.codec(role).max_length, most)
    shorter = min(limits["summary"], limits["teacher_summary"])
    limits |= {"summary": shorter, "teacher_summary": shorter}

    codecs = {role: folder.codec(role).with_limit(limit) for role, limit in limits.items()}
    streams = load_streams(folder, split, codecs)
    kind = TRANSLATOR_ATTENTION if dense else ALIGNMENT
    dataset = SummaryDataset(streams, 0, {TEACHER: load_links(folder, split, kind, streams)})
    index, line = _find_line(data, split, line)
    batch = dataset.collater([row := dataset[index]])
    teachers, students = (
        network(**batch[name], alignment_layer=(layer - 1 if layer else None))[1]["attn"][0]
        for network, name in zip(networks, ("teacher_input", "net_input"), strict=True)
    )
    if dense:
        target, links = relay_densely(teachers, batch["teacher_links"]), batch["teacher_links"][0]
    else:
        target = relay_attention(teachers, batch["teacher_links"], students.size(2), k)
        links = batch["teacher_links"][0, :, None] == torch.arange(students.size(2))
    if not links.any():
        raise UserError(
            f"Line {line} of {split} has no alignment: it is a real source-language document, or "
            "its translation was empty. Choose another --line or --split."
        )

    def pieces(role: str) -> list[str]:
        return [folder.codec(role).dictionary[id_] for id_ in row[role].tolist()]

    matrices: tuple[Tensor, ...] = teachers[0], links, target[0], students[0]
    summary, document, source = map(pieces, ("summary", "teacher_document", "document"))
    return RelayExample(line, summary, document, source, *(m.float().numpy() for m in matrices))


def _find_line(data: Path, split: str, line: int | None) -> tuple[int, int]:
    lines = list(map(int, read_lines(data / f"{split}_lines.txt")))
    if line is not None and line not in lines:
        nearest = min(lines, key=lambda other: abs(other - line))
        raise UserError(
            f"Line {line} is not among the rows of {split}: it is held out, incomplete or past "
            f"the end. The nearest is --line {nearest}."
        )
    return lines.index(line or lines[0]), line or lines[0]
