"""Changes to Sinkhorn distillation that docs/results.md compares, each behind a flag.

fairseq-cls run variant --plugin benchmarks/sinkhorn_variants.py --set variant.states=centred ...
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import torch
from fairseq.criterions import register_criterion
from fairseq.dataclass import ChoiceEnum
from fairseq.logging import metrics
from fairseq.sequence_generator import SequenceGenerator
from omegaconf import II
from torch import Tensor
from torch.nn.functional import normalize

from fairseq_cls.criterions.sinkhorn_kd import SinkhornKDConfig, SinkhornKDCriterion
from fairseq_cls.data.dataset import load_streams, network_input
from fairseq_cls.data.folder import STUDENT_ROLES, DataFolder
from fairseq_cls.losses import sinkhorn_divergence
from fairseq_cls.recipes import recipe

_States: Any = ChoiceEnum(["raw", "centred", "unit"])
_Schedule: Any = ChoiceEnum(["constant", "falling", "rising"])


@dataclass
class VariantConfig(SinkhornKDConfig):
    states: _States = "raw"
    kd_schedule: _Schedule = "constant"  # the others are linear, with the same mean
    more_documents: Optional[str] = None  # the teacher's data folder
    last_update: int = II("optimization.max_update")


@register_criterion("sinkhorn_variant", dataclass=VariantConfig)
class Variant(SinkhornKDCriterion):
    def __init__(self, cfg: VariantConfig, task: Any) -> None:
        super().__init__(cfg, task)
        self.cfg = cfg
        if cfg.more_documents:
            folder = DataFolder.open(Path(cfg.more_documents), None, None, None)
            limits = dict(zip(STUDENT_ROLES, task.max_positions(), strict=True))
            self.more = load_streams(folder, "train", limits, impl=None, combine=False)

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> Any:
        student = model(**sample["net_input"])
        cross_entropy, nll = self.compute_loss(model, student, sample)
        mask = sample["target"].ne(self.padding_idx)
        term = self.divergence(model, student[1]["states"], mask, sample["teacher_input"])
        if self.cfg.more_documents and model.training:
            term = term + sample["ntokens"] * self.on_more_documents(model, sample)
        loss = cross_entropy + self.current_weight() * term
        return self.output(sample, loss, nll_loss=nll, cross_entropy=cross_entropy, sinkhorn=term)

    def divergence(self, model: Any, states: Tensor, mask: Tensor, teacher_input: Any) -> Tensor:
        teacher = model.run_teacher(teacher_input)
        sets = self.normalised(states, mask), self.normalised(teacher.states, teacher.mask)
        distance, _ = sinkhorn_divergence(*sets, mask, teacher.mask, **self.solver_options)
        return (distance * mask.sum(dim=1)).sum() / states.size(-1)

    def normalised(self, states: Tensor, mask: Tensor) -> Tensor:
        if self.cfg.states == "centred":  # the batch's mean stands for what a language shares
            return states - states[mask].mean(dim=0)
        if self.cfg.states == "unit":  # a mean square of 1
            return normalize(states, dim=-1) * torch.tensor(states.size(-1)).sqrt()
        return states

    def current_weight(self) -> float:
        updates = metrics.get_meter("default", "num_updates")  # None before the first
        progress = float(updates.val) / self.cfg.last_update if updates else 0
        factors = {"constant": 1, "falling": 2 * (1 - progress), "rising": 2 * progress}
        return self.weight * factors[str(self.cfg.kd_schedule)]

    def on_more_documents(self, model: Any, sample: dict[str, Any]) -> Tensor:
        """Per token. With no gold summary, the student's states are those of its own best guess."""
        rows = torch.randint(len(self.more["document"]), (sample["nsentences"],)).tolist()
        documents, summaries = ([self.more[role][row] for row in rows] for role in STUDENT_ROLES)
        teacher_input = model.on_its_device(network_input(documents, summaries))
        longest = 2 * sample["ntokens"] // len(rows)
        search = SequenceGenerator([model], self.task.target_dictionary, max_len_b=longest)
        found = search.generate([model], {"net_input": teacher_input})
        model.train()  # the search turned dropout off
        own = model.on_its_device(network_input(documents, [f[0]["tokens"].cpu() for f in found]))
        states, _ = model(**own, features_only=True)
        mask: Tensor = own["prev_output_tokens"].ne(self.padding_idx)
        return self.divergence(model, states, mask, teacher_input) / mask.sum()


@recipe("variant")
def variant(steps: Any) -> Any:
    return steps.student("--criterion", "sinkhorn_variant", *steps.supervised.sinkhorn_flags)
