"""One student in three stages, each of which starts from the weights of the one before.

fairseq-cls run three-stages --plugin examples/three_stages.py --parallel FILE --train FILE ...
"""

from fairseq_cls.recipes import Term, recipe
from fairseq_cls.recipes.plan import Model, Plan


@recipe("three-stages")
def three_stages(plan: Plan) -> Model:
    sentences, triples = plan.sentence_pairs(), plan.triples()
    # Weights can only pass between models that have the same vocabulary.
    plan.learn_vocabulary(sentences, plan.pairs(plan.target, plan.target), triples)

    translator = plan.train(sentences, name="translating")

    teacher = plan.teacher(plan.target)
    terms = [Term("generation", teacher, 0.3), Term("attention", teacher, 0.7)]
    student = plan.train(plan.back_translated(), terms, start=translator, name="taught")

    terms = [Term("cross_entropy"), Term("sinkhorn", plan.teacher(plan.source))]
    return plan.train(triples, terms, start=student, lr=5e-4)
