"""How far raters agree."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple


class Agreement(NamedTuple):
    kappa: float | None
    """Fleiss' kappa. None if nothing was rated twice, or if every rating is the same."""
    overall: float | None
    """The share of pairs of raters who agree."""
    subjects: int
    """How many things were rated twice or more. The others play no part."""


def fleiss_kappa(ratings: Iterable[Sequence[Hashable]]) -> Agreement:
    """From the ratings of each subject. Subjects weigh equally, however many raters they had."""
    subjects = [Counter(each) for each in ratings if len(each) > 1]
    if not subjects:
        return Agreement(None, None, 0)
    overall = fmean(
        sum(count * (count - 1) for count in votes.values()) / (votes.total() * (votes.total() - 1))
        for votes in subjects
    )
    categories = {category for votes in subjects for category in votes}
    chance = sum(fmean(votes[c] / votes.total() for votes in subjects) ** 2 for c in categories)
    kappa = (overall - chance) / (1 - chance) if len(categories) > 1 else None
    return Agreement(kappa, overall, len(subjects))
