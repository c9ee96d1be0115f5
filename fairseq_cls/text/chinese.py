"""Chinese words, by jieba."""

import warnings
from functools import cache
from typing import Any


def chinese_words(characters: str, *, guess_unknown: bool = True) -> list[str]:
    return list(_segmenter().cut(characters, HMM=guess_unknown))


@cache
def _segmenter() -> Any:
    with warnings.catch_warnings(action="ignore"):  # it uses deprecated escapes and pkg_resources
        import jieba
    # Its own loader caches under one name in /tmp, which a cluster's users would share.
    segmenter = jieba.Tokenizer()
    segmenter.FREQ, segmenter.total = segmenter.gen_pfdict(segmenter.get_dict_file())
    segmenter.initialized = True
    return segmenter
