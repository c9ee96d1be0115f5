"""Our terms. They only wire up the functions of `losses`. Importing a module registers it."""

from fairseq_cls.criterions.terms import attention, cross_entropy, generation, r_drop, sinkhorn

__all__ = ["attention", "cross_entropy", "generation", "r_drop", "sinkhorn"]
