"""The default recipe: one student goes through a stage for each kind of data that it is given."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fairseq_cls.recipes.methods import gen_attn
from fairseq_cls.recipes.registry import recipe
from fairseq_cls.stages.objective import Term
from fairseq_cls.text.columns import doc_in, summary_in

if TYPE_CHECKING:
    from fairseq_cls.recipes.plan import Model, Plan
    from fairseq_cls.stages.data import Data
    from fairseq_cls.stages.stage import Network

COMBINED = "combined"


@recipe(COMBINED)
def combined(plan: Plan) -> Model:
    source, target, settings = plan.source, plan.target, plan.settings
    if settings.start:  # it has been through all that, and another language would undo it
        return plan.train(plan.pairs(source, target).beside(plan.summary_pairs()))
    if plan.is_zero_shot and not (plan.has_parallel_text or settings.backbone):
        return gen_attn(plan)  # there is no text for a vocabulary of both languages
    plan.learn_vocabulary()
    student: Network | None = None

    def prepare(name: str, data: Data, epochs: int) -> Network:
        return plan.train(data, start=student, name=name, **plan.preparing(epochs))

    def teacher(lang: str, name: str) -> Network | None:
        if settings.teacher and lang == plan.teacher_lang:
            return plan.teacher(lang)
        has_rows = plan.count(doc_in(lang), summary_in(lang))
        return prepare(name, plan.pairs(lang, lang), 2) if has_rows else None

    student = source_teacher = teacher(source, "source-summaries")
    summary_pairs, translator = plan.summary_pairs(), None
    if plan.has_parallel_text:
        student = translator = prepare(
            "translation", plan.sentence_pairs().beside(summary_pairs), 2
        )
    elif summary_pairs and plan.untranslated_rows():
        student = translator = prepare("translation", summary_pairs, 4)
    translated = plan.translated_summaries(translator)
    target_teacher = teacher(target, "target-summaries")
    student = target_teacher or student

    has_pairs = plan.count(doc_in(source), summary_in(target))
    if target_teacher and (plan.is_zero_shot or plan.can_back_translate()):
        weight, pseudo = settings.generation_weight, plan.back_translated(unpaired=True)
        terms = [
            Term("generation", target_teacher, weight),
            Term("attention", target_teacher, 1 - weight),
        ]
        if not (has_pairs or translated):
            return plan.train(pseudo, terms, start=student)
        student = plan.train(
            pseudo, terms, start=student, name="back-translation", **plan.preparing(2)
        )

    data = translated if translated and not has_pairs else plan.pairs(source, target)
    terms = [Term("cross_entropy")]
    if source_teacher and summary_pairs:
        terms.append(Term("sinkhorn", source_teacher, settings.kd_weight))
    more = [summary_pairs, translated] if has_pairs else []
    return plan.train(data.beside(*more), terms, start=student)
