"""How far a cross-lingual model's decoder states lie from its teacher's (Nguyen and Luu 2022)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from fairseq_cls.data.dataset import network_input
from fairseq_cls.errors import UserError
from fairseq_cls.inference.decoders.fairseq import FairseqDecoder
from fairseq_cls.inference.device import choose_device
from fairseq_cls.losses.pooled import pooled_distance
from fairseq_cls.store.checkpoint import read_model
from fairseq_cls.store.trained import TrainedModel

_BATCH = 16


def state_distances(
    teacher: Path, systems: Mapping[str, Path], documents: Sequence[str]
) -> dict[str, dict[str, dict[str, float]]]:
    """By system and measure: the "mean" and the standard deviation "sd" over the documents."""
    reference, models = read_model(teacher), {name: read_model(p) for name, p in systems.items()}
    for model in models.values():
        if model.width != reference.width:
            raise UserError(
                f"{model.path} has width {model.width}, and {teacher} has {reference.width}. "
                "Give models of the same width."
            )
    theirs = _mean_states(reference, documents)
    return {name: _distances(_mean_states(m, documents), theirs) for name, m in models.items()}


def _distances(ours: Tensor, theirs: Tensor) -> dict[str, dict[str, float]]:
    real, result = torch.ones(len(ours), 1, dtype=torch.bool), {}
    for measure in ("cosine", "mse"):
        each = pooled_distance(ours, theirs, real, real, f"mean-{measure}")
        result[measure] = {"mean": each.mean().item(), "sd": each.std(correction=0).item()}
    return result


@torch.no_grad()
def _mean_states(model: TrainedModel, documents: Sequence[str]) -> Tensor:
    """(documents, 1, width), over the summary that the model writes. For MCLAS, its last part."""
    source, target = model.text_codecs()
    network = model.build(source.dictionary, target.dictionary).eval().to(choose_device())
    decoder, means = FairseqDecoder(network, target), []
    for start in range(0, len(documents), _BATCH):
        encoded = list(map(source.ids, documents[start : start + _BATCH]))
        written = decoder.search_batch(network_input(encoded), model.decoding)
        batch = network.on_its_device(network_input(encoded, written))
        states, _ = network(**batch, features_only=True)
        for row, ids in zip(states.cpu(), written, strict=True):
            means.append(row[len(ids) - len(target.last_part(ids)) : len(ids)].mean(dim=0))
    return torch.stack(means).unsqueeze(1)
