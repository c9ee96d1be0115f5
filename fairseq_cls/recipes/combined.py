"""The default recipe: one student goes through a stage for each kind of data that it is given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from fairseq_cls.recipes.methods import both_terms, gen_attn
from fairseq_cls.recipes.registry import recipe
from fairseq_cls.stages.objective import CROSS_ENTROPY, Term
from fairseq_cls.text.columns import doc_in, summary_in

if TYPE_CHECKING:
    from fairseq_cls.recipes.plan import Model, Plan
    from fairseq_cls.stages.data import Data
    from fairseq_cls.stages.stage import Network

COMBINED = "combined"


@recipe(COMBINED)
def combined(plan: Plan) -> Model:
    source, target, settings = plan.source, plan.target, plan.settings
    terms = [Term("cross_entropy"), *[Term("r_drop")] * settings.preset.r_drop]
    if pairs_of_languages := plan.each_pair():
        return _for_several_pairs(plan, pairs_of_languages, terms)
    if settings.start:  # it has been through all that, and another language would undo it
        return plan.train(plan.pairs(source, target).beside(plan.summary_pairs()), terms)
    if plan.is_zero_shot and not (plan.has_parallel_text or settings.backbone):
        return gen_attn(plan)  # there is no text for a vocabulary of both languages
    plan.learn_vocabulary()
    student, summary_pairs = _Student(plan), plan.summary_pairs()

    source_teacher = None
    if settings.teacher or _has_source_stage(plan):
        source_teacher = student.learn_to_summarize(source, "source-summaries")
    student.learn_to_translate(summary_pairs)
    translated = plan.translated_summaries()
    target_teacher = None
    if _has_target_stage(plan):
        target_teacher = student.learn_to_summarize(target, "target-summaries")
    pairs = plan.pairs(source, target) if student.has_pairs else None

    if target_teacher and (plan.is_zero_shot or plan.can_back_translate()):
        pseudo, taught = plan.back_translated(unpaired=True), both_terms(plan, target_teacher)
        if settings.backbone:  # then a teacher's words alone teach less than the references do
            taught = [*CROSS_ENTROPY, *taught]
        if not (pairs or translated):
            return plan.train(pseudo, taught, start=student.latest)
        student.prepare("back-translation", pseudo, 2, taught)

    if source_teacher and summary_pairs:
        terms.append(Term("sinkhorn", source_teacher, settings.kd_weight))
    data = pairs.beside(summary_pairs, translated) if pairs else translated
    last = plan.train(data or plan.pairs(source, target), terms, start=student.latest)
    if settings.preset.pipelines:
        return plan.best_of(student=last, pipeline=_pipeline(plan, *settings.preset.pipelines[0]))
    return last


def _for_several_pairs(plan: Plan, pairs: Sequence[Plan], terms: Sequence[Term]) -> Model:
    """The stages that need no teacher, each on the rows of all pairs."""
    plan.learn_vocabulary()
    student = _Student(plan)

    def within(plans: Mapping[str, Plan]) -> list[Data]:
        having = (lang for lang in plans if plans[lang].count(doc_in(lang), summary_in(lang)))
        return [plans[lang].pairs(lang, lang) for lang in having]

    translated = (each for each in pairs if each.has_parallel_text)
    sources = {each.source: each for each in pairs if _has_source_stage(each)}
    targets = {each.target: each for each in pairs if _has_target_stage(each)}
    earlier = {
        "source-summaries": within(sources),
        "translation": [each.sentence_pairs().beside(each.summary_pairs()) for each in translated],
        "target-summaries": within(targets),
    }
    for name, parts in earlier.items():
        if parts and not plan.settings.start:
            student.prepare(name, plan.together(parts), 2)
    last = [each.pairs(each.source, each.target).beside(each.summary_pairs()) for each in pairs]
    return plan.train(plan.together(last), terms, start=student.latest)


def _has_source_stage(plan: Plan) -> bool:
    return plan.settings.preset.rereads_sources or bool(plan.unpaired_rows(plan.source))


def _has_target_stage(plan: Plan) -> bool:
    return plan.settings.preset.rereads_pairs or bool(plan.unpaired_rows(plan.target))


def _pipeline(plan: Plan, summarizer: str, translator: str | None) -> Model:
    """From few rows, two pretrained models learn more than a student does."""
    own = plan.with_backbone(summarizer)
    first = own.train(own.pairs(plan.source, plan.source), name="pipeline-summarizer")
    second = translator or plan.translator()
    if isinstance(second, str) or second.can_be_tuned:
        second = own.fine_tune(second, own.triples(), "pipeline-translator")
    return own.summarize_then_translate(second, first)


class _Student:
    """Its stages before the last. Each goes on from the one before."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.has_pairs = bool(plan.count(doc_in(plan.source), summary_in(plan.target)))
        self.latest: Network | None = None

    def prepare(
        self, name: str, data: Data, epochs: int, terms: Sequence[Term] = CROSS_ENTROPY, **more: Any
    ) -> Network:
        """Only the preset auto makes such a stage shorter than any other."""
        brief = {"epochs": epochs, "validations": 1, "is_preparatory": True, **more}
        if not self._plan.settings.backbone:
            brief["epochs"] = data.schedule.epochs and data.schedule.epochs // 2
        schedule = brief if self._plan.settings.preset.is_auto else {}
        self.latest = self._plan.train(data, terms, start=self.latest, name=name, **schedule)
        return self.latest

    def learn_to_summarize(self, lang: str, name: str) -> Network | None:
        """Within one language. What it then is can teach what it becomes."""
        plan = self._plan
        if plan.settings.teacher and lang == plan.teacher_lang:
            self.latest = plan.teacher(lang)
            return self.latest
        if not plan.count(doc_in(lang), summary_in(lang)):
            return None
        return self.prepare(name, plan.pairs(lang, lang), 2 if self.has_pairs else 4)

    def learn_to_translate(self, summary_pairs: Data | None) -> None:
        """Pairs of summaries alone come again in the last stage, and need none of their own."""
        plan = self._plan
        if plan.has_parallel_text:
            sentences = plan.sentence_pairs().beside(summary_pairs)
            most = plan.settings.preset.translation_updates or sentences.schedule.updates
            stage = self.prepare("translation", sentences, 2, dropout=0.1, updates=most)
            plan.keep_as_translator(stage)
        elif summary_pairs and plan.unpaired_rows(plan.source):
            plan.keep_as_translator(self.prepare("translation", summary_pairs, 4))
