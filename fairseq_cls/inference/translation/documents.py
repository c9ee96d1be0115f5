"""Pseudo-sources: documents translated sentence by sentence."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from fairseq_cls.inference.device import in_batches
from fairseq_cls.inference.translation.carrying import Carried, has_letters
from fairseq_cls.inference.translation.translator import Translator
from fairseq_cls.text.sentences import join_sentences, pair_sentences, sentence_spans, spans_between
from fairseq_cls.text.spans import Span


class PseudoSource(NamedTuple):
    text: str
    sentences: Sequence[tuple[Span, Span]]
    """Each sentence's place in the original document, and its translation's in `text`."""
    empty: int
    """How many sentences got no translation."""
    runaway: int
    """How many got one far longer than themselves."""


def translate_documents(
    translator: Translator, documents: Sequence[str], beam: int
) -> list[PseudoSource]:
    """One for each document, whatever the translator does."""
    parts = [list(_parts(translator, document)) for document in documents]
    sentences = [
        document[start:end]
        for document, spans in zip(documents, parts, strict=True)
        for start, end in spans
    ]
    translations = iter(_translate_whole(translator, sentences, beam))
    result = []
    for document, spans in zip(documents, parts, strict=True):
        own = list(islice(translations, len(spans)))
        lines = {n for n, (start, _) in enumerate(spans) if document[start - 1 : start] == "\n"}
        text, places = join_sentences((sentence for sentence, _ in own), lines)
        empty, runaway = sum(not sentence for sentence, _ in own), sum(ran for _, ran in own)
        result.append(PseudoSource(text, list(zip(spans, places, strict=True)), empty, runaway))
    return result


def adopt_translation(document: str, translation: str, languages: tuple[str, str]) -> PseudoSource:
    """From the user's own translation, which is kept as it is."""
    if not translation:
        sentences = [(span, (0, 0)) for span in sentence_spans(document, languages[0])]
        return PseudoSource("", sentences, empty=len(sentences), runaway=0)
    sentences = pair_sentences(document, translation, languages)
    # In bytes, which differ between scripts by up to 3 times for the same content.
    runaway = sum(
        len(translation[slice(*theirs)].encode()) > 5 * len(document[slice(*ours)].encode()) + 50
        for ours, theirs in sentences
    )
    return PseudoSource(translation, sentences, empty=0, runaway=runaway)


def _parts(translator: Translator, document: str) -> Iterator[Span]:
    """Sentences. One that is too long for the translator is cut evenly, at spaces if it has any."""
    for start, end in sentence_spans(document, translator.reads):
        sentence = document[start:end]
        pieces = translator.spans(sentence)
        count = math.ceil(len(pieces) / translator.max_length)
        cuts = [0]
        for part in range(1, count):
            cut = pieces[part * len(pieces) // count][0]
            space = sentence.rfind(" ", max(cuts[-1], cut - 20), cut)
            cuts.append(cut if space < 0 else space)
        yield from ((start + first, start + last) for first, last in spans_between(sentence, cuts))


def _translate_whole(
    translator: Translator, texts: Sequence[str], beam: int
) -> list[tuple[str, bool]]:
    """As `_translate`, with nothing lost that the translator cannot read."""
    sentences = [Carried(text, translator.speller) for text in texts]
    drafts = _translate(translator, [each.masked for each in sentences], beam)
    result = []
    for sentence, (draft, runaway) in zip(sentences, drafts, strict=True):
        if (text := sentence.unmask(draft)) is None:
            parts, runaways = zip(*_translate(translator, sentence.between, beam), strict=True)
            text, runaway = sentence.splice(parts), any(runaways)
        result.append((text, runaway))
    return result


def _translate(translator: Translator, texts: Sequence[str], beam: int) -> list[tuple[str, bool]]:
    """Each translation, and whether it ran away. Such a one is cut to its original's length."""
    lengths = {text: len(translator.spans(text)) for text in texts if has_letters(text)}
    limits = {text: 3 * length + 10 for text, length in lengths.items()}

    def translate(batch: Sequence[str]) -> list[tuple[str, bool]]:
        result = []
        outputs = translator.generate(batch, beam, max(limits[text] for text in batch))
        for text, ids in zip(batch, outputs, strict=True):
            runaway = len(ids) >= limits[text]
            result.append((translator.decode(ids[: lengths[text]] if runaway else ids), runaway))
        return result

    sizes = [beam * length for length in lengths.values()]
    budget, workers = translator.batch_pieces, translator.workers
    distinct = in_batches(translate, list(lengths), sizes, budget, workers=workers)
    translations = dict(zip(lengths, distinct, strict=True))
    return [translations.get(text, (text, False)) for text in texts]
