"""The recipes. Each plans the steps of one system."""

from collections.abc import Callable

from fairseq_cls.criterions.sinkhorn_kd import SinkhornKDConfig
from fairseq_cls.recipes.experiment import CROSS_ENTROPY, Experiment, System


def monolingual(experiment: Experiment) -> System:
    column = experiment.corpus.source_summary
    return System(experiment.teacher, column, experiment.corpus.splits(column))


def ncls(experiment: Experiment) -> System:
    return experiment.student("ncls", CROSS_ENTROPY, taught=False)


def sinkhorn(experiment: Experiment) -> System:
    weight = experiment.settings.kd_weight
    weight = SinkhornKDConfig.kd_weight if weight is None else weight
    flags = ("--criterion", "sinkhorn_kd", "--kd-weight", weight)
    return experiment.student("sinkhorn", flags, taught=True)


RECIPES: dict[str, Callable[[Experiment], System]] = {
    recipe.__name__: recipe for recipe in (monolingual, ncls, sinkhorn)
}
