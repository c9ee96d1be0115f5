"""Noticing text in another language than the expected one."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

_TEXTS, _CHARACTERS = 50, 300
_ODDS = 10
"""By which another language must beat the expected one. Short texts are easily misjudged."""
_VARIETIES = {"wuu": "zh", "yue": "zh", "arz": "ar", "ary": "ar"}


def other_language(texts: Sequence[str], lang: str) -> str | None:
    """The code of what most of a sample is in, if that is clearly not `lang`."""
    expected, identifier = lang.replace("_", "-").partition("-")[0].lower(), _identifier()
    if expected not in identifier.nb_classes:
        return None
    sample = [texts[n] for n in range(0, len(texts), len(texts) // _TEXTS + 1)]
    rankings = [identifier.rank(text[:_CHARACTERS]) for text in sample if text.strip()]
    others = Counter(
        _VARIETIES.get(ranking[0][0], ranking[0][0])
        for ranking in rankings
        if ranking[0][1] > _ODDS * dict(ranking)[expected]
    )
    del others[expected], others["zxx"]  # that is no language, such as numbers
    return str(others.most_common(1)[0][0]) if others.total() > len(rankings) / 2 else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
