"""The criterion that is any weighted sum of terms, from any teachers."""

import math
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
from fairseq.criterions import register_criterion
from fairseq.dataclass.utils import gen_parser_from_dataclass
from torch.nn.functional import nll_loss

from fairseq_cls.criterions.teaching import CriterionOutput, TeachingCriterion
from fairseq_cls.criterions.term import TERMS, Batch, LossTerm, find_term
from fairseq_cls.data.folder import TEACHER
from fairseq_cls.errors import UserError
from fairseq_cls.models.teacher_student import run_network

_FAIRSEQS_OWN = ("loss", "nll_loss", "ntokens", "nsentences", "sample_size")


class SumCriterion(TeachingCriterion):
    """It runs each network once, and its terms see only what those give."""

    def __init__(self, cfg: Any, task: Any) -> None:
        super().__init__(task, cfg.sentence_avg, cfg.label_smoothing)
        self.summands = list(self.choose_terms(cfg))

    def choose_terms(self, cfg: Any) -> Iterator[LossTerm]:
        raise NotImplementedError

    @classmethod
    def is_logged(cls, name: str) -> bool:
        return name not in _FAIRSEQS_OWN and not name.startswith("rouge")

    def forward(self, model: Any, sample: Batch, reduce: bool = True) -> CriterionOutput:
        terms = self.summands
        layer = next((t.attention_layer for t in terms if t.attention_layer is not None), None)
        # Teachers go first, so that their working memory is free again for the student.
        teachers: dict[str, Any] = {
            name: teacher(sample[f"{name}_input"], alignment_layer=layer)
            for name, teacher in model.teachers.items()
        }
        again = None
        if model.training and any(term.needs_second_pass for term in terms):
            with torch.no_grad():
                again = run_network(model, sample["net_input"], layer, None)
        auxiliary = sample["teacher_input"] if model.training and model.auxiliary else None
        sampled = all(term.allows_sampled_softmax for term in terms)
        student = run_network(model, sample["net_input"], layer, auxiliary, sampled)
        log_probs, target = student.packed_log_probs, student.places(sample["target"])
        nll = nll_loss(log_probs.detach(), target, ignore_index=self.padding_idx, reduction="sum")
        logs, seen, parts = {"nll_loss": nll}, Counter[str](), []
        for term in terms:
            other: Any = teachers.get(term.teacher, ())
            if term.needs_second_pass:
                other = again or student
            sums = term(sample, student, other)
            parts += [term.weight * first for first in list(sums.values())[:1]]
            seen.update(sums.keys())
            for name, value in sums.items():
                logs[name + f"_{seen[name]}" * (seen[name] > 1)] = value
        return self.output(sample, sum(parts, nll.new_zeros(())), **logs)


@register_criterion("sum_of_terms")
class SumOfTermsCriterion(SumCriterion):
    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--terms",
            nargs="+",
            metavar="NAME[=WEIGHT][@MODEL]",
            help=f"of {', '.join(TERMS)}. The weight is 1 and the teacher --teacher by default",
        )
        for options in dict.fromkeys(term.options for term in TERMS.values()):
            gen_parser_from_dataclass(parser, options())

    def choose_terms(self, cfg: Any) -> Iterator[LossTerm]:
        if not cfg.terms:
            raise UserError("sum_of_terms needs --terms, as in --terms cross_entropy sinkhorn=2.")
        return (parse_term(text, cfg) for text in cfg.terms)


def parse_term(text: str, cfg: Any = None) -> LossTerm:
    """The name of a teacher other than that of --teacher is "@" and its path."""
    weighted, at, model = text.partition("@")
    name, equals, number = weighted.partition("=")
    try:
        weight = float(number) if equals else 1.0
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise UserError(f"The weight of {name} is {number!r}. Give a number that is 0 or more.")
    if at and not (model and find_term(name).needs_teacher):
        raise UserError(f"In --terms {text}, leave out the @, or follow a taught term with @MODEL.")
    return find_term(name)(cfg, weight, at + model or TEACHER)
