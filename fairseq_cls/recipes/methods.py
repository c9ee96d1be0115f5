"""Our recipes. Each plans the steps of one system."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fairseq_cls.recipes.registry import recipe

if TYPE_CHECKING:
    from fairseq_cls.recipes.plan import Planner
    from fairseq_cls.runs.system import System

CROSS_ENTROPY = ("--criterion", "label_smoothed_cross_entropy")


@recipe("monolingual")
def monolingual(steps: Planner) -> System:
    return steps.supervised.teacher()


@recipe("ncls")
def ncls(steps: Planner) -> System:
    return steps.student(*CROSS_ENTROPY, taught=False)


@recipe("ncls-ms")
def ncls_ms(steps: Planner) -> System:
    steps.supervised.refuse_whole_model()
    steps.supervised.require_both_summaries()
    return steps.student("--criterion", "ncls_ms", taught=False)


@recipe("mclas")
def mclas(steps: Planner) -> System:
    return steps.supervised.student(steps.name, CROSS_ENTROPY, taught=False, writes_both=True)


@recipe("sinkhorn")
def sinkhorn(steps: Planner) -> System:
    return steps.student("--criterion", "sinkhorn_kd", *steps.supervised.sinkhorn_flags)


@recipe("summarize-translate")
def summarize_translate(steps: Planner) -> System:
    return steps.summarize_then(steps.translator)


@recipe("tltran")
def tltran(steps: Planner) -> System:
    return steps.summarize_then(steps.tuned_translator())


@recipe("monolingual-target", zero_shot=True)
def monolingual_target(steps: Planner) -> System:
    return steps.zero_shot.teacher()


@recipe("translate-summarize", zero_shot=True)
def translate_summarize(steps: Planner) -> System:
    return steps.translate_then_summarize()


@recipe("pseudo-summary", zero_shot=True)
def pseudo_summary(steps: Planner) -> System:
    return steps.imitator(steps.translate_then_summarize())


@recipe("pivot", zero_shot=True)
def pivot(steps: Planner) -> System:
    return steps.joint_pipeline()


@recipe("pseudo-source", zero_shot=True)
def pseudo_source(steps: Planner) -> System:
    return steps.student(*CROSS_ENTROPY, taught=False)


@recipe("teach-generation", zero_shot=True)
def teach_generation(steps: Planner) -> System:
    return steps.student("--criterion", "gen_attn_teach", "--teach", "generation")


@recipe("teach-attention", zero_shot=True)
def teach_attention(steps: Planner) -> System:
    return steps.zero_shot.relay_student(steps.name, teach="attention")


@recipe("gen-attn", zero_shot=True)
def gen_attn(steps: Planner) -> System:
    return steps.zero_shot.relay_student(steps.name, teach="both")
