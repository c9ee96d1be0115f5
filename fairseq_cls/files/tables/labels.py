"""Telling a second row of headers, which explains the first, from an example."""

import re
from collections.abc import Sequence

_WORDS = (
    "documents?|articles?|body|text|content|summary|summaries|headlines?|title|abstract|source|"
    "target|reference|translation|string|id|"
    "texte|contenu|résumé|titre|dokument|artikel|inhalt|zusammenfassung|titel|überschrift|"
    "documento|artículo|artigo|articolo|texto|testo|resumen|resumo|riassunto|título|titolo|"
    "документ|текст|статья|аннотация|резюме|заголовок|النص|نص|الملخص|ملخص|العنوان|عنوان"
)
_UNSPACED_WORDS = (
    "正文|原文|文章|文档|文檔|内容|內容|摘要|标题|標題|编号|編號|序号|"
    "本文|記事|要約|概要|見出し|タイトル|본문|문서|요약|제목"
)
_LANGUAGES = (
    "english|chinese|french|german|spanish|japanese|original|short|full|in|en|de|the|of|"
    "anglais|français|chinois|englisch|deutsch|inglés|español|[a-z]{2}|"
    "[中英日法德俄韩韓西][文语語]|中国語|日本語|영어|한국어|の"
)
_LABEL = re.compile(
    rf"(?:(?:{_LANGUAGES})[\W_]*){{0,2}}(?:(?:{_WORDS}|{_UNSPACED_WORDS})[\W_]*){{1,2}}"
    rf"(?:(?<![a-z])(?:{_LANGUAGES})[\W_]*){{0,2}}",
    re.IGNORECASE,
)
_LONGEST_LABEL = 40


def are_labels(cells: Sequence[str]) -> bool:
    """Most say what a column holds, such as "English summary" or 正文, and none is long."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if len(filled) < 2 or max(map(len, filled)) > _LONGEST_LABEL:
        return False
    return 2 * sum(bool(_LABEL.fullmatch(cell)) for cell in filled) > len(filled)
