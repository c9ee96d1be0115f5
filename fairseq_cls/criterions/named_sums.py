"""The papers' objectives, each under its own name and with its own flags."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fairseq.criterions import register_criterion
from fairseq.dataclass import ChoiceEnum
from omegaconf import II

from fairseq_cls.criterions.sum_of_terms import SumCriterion
from fairseq_cls.criterions.term import LossTerm, option
from fairseq_cls.criterions.terms.attention import Attention, AttentionOptions
from fairseq_cls.criterions.terms.cross_entropy import (
    CrossEntropy,
    CrossEntropyOptions,
    SecondDecoder,
    Translation,
)
from fairseq_cls.criterions.terms.generation import Generation
from fairseq_cls.criterions.terms.sinkhorn import Sinkhorn, SinkhornOptions
from fairseq_cls.defaults import GENERATION_WEIGHT, KD_WEIGHT
from fairseq_cls.errors import UserError, check_range

_Teach: Any = ChoiceEnum(["both", "generation", "attention"])


@dataclass
class SumConfig(CrossEntropyOptions):
    sentence_avg: bool = II("optimization.sentence_avg")


@dataclass
class SinkhornKDConfig(SumConfig, SinkhornOptions):
    kd_weight: float = option(KD_WEIGHT, "of the Sinkhorn divergence, per token and per dimension")


@dataclass
class GenAttnTeachConfig(SumConfig, AttentionOptions):
    generation_weight: float = option(GENERATION_WEIGHT, "lambda: attention gets 1 minus this")
    teach: _Teach = option("both", "'generation' is lambda = 1; 'attention' learns gold summaries")


@register_criterion("sinkhorn_kd", dataclass=SinkhornKDConfig)
class SinkhornKDCriterion(SumCriterion):
    """Nguyen and Luu 2022, eq. 9."""

    def choose_terms(self, cfg: SinkhornKDConfig) -> Iterator[LossTerm]:
        if not 0 <= cfg.kd_weight < math.inf:
            raise UserError(f"--kd-weight is {cfg.kd_weight}. Give a number that is 0 or more.")
        yield from (CrossEntropy(cfg), Sinkhorn(cfg, cfg.kd_weight))


class _GoldAsGeneration(CrossEntropy):
    name = Generation.name


@register_criterion("gen_attn_teach", dataclass=GenAttnTeachConfig)
class GenAttnTeachCriterion(SumCriterion):
    """Duan et al. 2019, eq. 3."""

    def choose_terms(self, cfg: GenAttnTeachConfig) -> Iterator[LossTerm]:
        check_range("--generation-weight", cfg.generation_weight, 0, 1)
        weight = 1.0 if cfg.teach == "generation" else cfg.generation_weight
        yield (_GoldAsGeneration if cfg.teach == "attention" else Generation)(cfg, weight)
        if weight < 1:
            yield Attention(cfg, 1 - weight)


@register_criterion("ncls_ms", dataclass=SumConfig)
class TwoDecodersCriterion(SumCriterion):
    def choose_terms(self, cfg: SumConfig) -> Iterator[LossTerm]:
        yield from (CrossEntropy(cfg), SecondDecoder(cfg))


@register_criterion("pivot", dataclass=SumConfig)
class PivotCriterion(SumCriterion):
    def choose_terms(self, cfg: SumConfig) -> Iterator[LossTerm]:
        yield from (CrossEntropy(cfg), Translation(cfg))
