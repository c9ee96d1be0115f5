"""A plugin whose recipes add the parts of `combined` one at a time. docs/results.md has its use."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from fairseq_cls.recipes import Term, recipe
from fairseq_cls.recipes.methods import both_terms
from fairseq_cls.recipes.plan import Model, Plan

PARTS = (
    *("pairs", "source-summaries", "sinkhorn", "summary-pairs", "translation"),
    *("translated-summaries", "target-summaries", "back-translation"),
)
_BRIEF: dict[str, Any] = {"epochs": 2, "validations": 1, "is_preparatory": True}


def up_to(parts: Sequence[str], taught: str | None, plan: Plan) -> Model:
    """With `taught`, it ends with the back-translation stage, under those terms."""
    source, target, latest = plan.source, plan.target, None
    plan.learn_vocabulary()
    terms, more = [Term("cross_entropy")], [plan.summary_pairs()] * ("summary-pairs" in parts)
    if "source-summaries" in parts:
        latest = plan.train(plan.pairs(source, source), name="source-summaries", **_BRIEF)
        terms += [Term("sinkhorn", latest)] * ("sinkhorn" in parts)
    if "translation" in parts:
        sentences = plan.sentence_pairs().beside(plan.summary_pairs())
        latest = plan.train(sentences, start=latest, name="translation", dropout=0.1, **_BRIEF)
        plan.keep_as_translator(latest)
        more += [plan.translated_summaries()] if "translated-summaries" in parts else []
    if "target-summaries" in parts:
        latest = plan.train(
            plan.pairs(target, target), start=latest, name="target-summaries", **_BRIEF
        )
        if "back-translation" in parts:
            both = both_terms(plan, latest)
            own = {
                "references": terms[:1],
                "generation": [Term("generation", latest)],
                "both": both,
            }
            teaching = own.get(str(taught)) or [terms[0], *both]
            pseudo = plan.back_translated(unpaired=True)
            latest = plan.train(pseudo, teaching, start=latest, name="back-translation", **_BRIEF)
            if taught:
                return latest
    data = plan.pairs(source, target).beside(*more)
    return plan.train(data, terms, start=latest, validations=1)


for count, part in enumerate(PARTS, 1):
    recipe(f"with-{part}")(partial(up_to, PARTS[:count], None))
for teaching in ("references", "generation", "both", "all"):
    recipe(f"taught-by-{teaching}")(partial(up_to, PARTS, teaching))
