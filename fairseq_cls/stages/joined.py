"""Data that puts two examples into each row."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from fairseq_cls.corpus.rows import Row, Rows
from fairseq_cls.data.codec import Codec
from fairseq_cls.errors import UserError
from fairseq_cls.runs.steps import Pending
from fairseq_cls.runs.system import scored_on
from fairseq_cls.stages.data import Data
from fairseq_cls.stages.experiment import Codecs, Experiment
from fairseq_cls.stages.preparation import BETWEEN_PARTS
from fairseq_cls.stages.translator import LONGEST_SENTENCE
from fairseq_cls.text.columns import doc_in
from fairseq_cls.text.normalization import normalize
from fairseq_cls.text.vocabulary import SEPARATOR, Vocabulary


def both_summaries(experiment: Experiment, name: str, triples: Data) -> Data:
    """The source-language summary, a separator, and the other."""
    experiment.refuse_two_languages()
    if experiment.given and experiment.given[0].text_codecs()[1].separator < 0:
        raise UserError(
            f"The vocabulary of {experiment.given[0].path} has no {SEPARATOR} to put between two "
            "summaries. Let this run train the teacher."
        )
    own, (_, first), *_ = triples.pairs

    def joined(rows: Rows) -> Rows:
        parts = zip(*(map(normalize, rows.texts(c)) for c in (first, own[1])), strict=True)
        return rows.with_column(own[1], map(BETWEEN_PARTS.join, parts))

    splits, scored = {s: joined(rows) for s, rows in triples.splits.items()}, (own, triples.splits)
    return replace(triples, name=name, pairs=[own], splits=splits, scored_on=scored, two_parts=True)


def beside_sentences(name: str, examples: Data, sentences: Data, valid: Rows) -> Data:
    """`valid` are cross-lingual rows, for the summarizer and its translator as a pipeline."""
    own, pairs = examples.splits, sentences.splits
    counts = {"train": max(len(own["train"]), len(pairs["train"])), "valid": len(own["valid"])}
    splits = {split: _side_by_side(own[split], pairs[split], n) for split, n in counts.items()}
    (_, summary), (original, _) = both = examples.pairs[0], sentences.pairs[0]
    scored = (doc_in(original.lang), summary), scored_on(own["train"], valid)
    return _Beside(name, both, splits, name, examples.schedule, sentences, scored_on=scored)


@dataclass(frozen=True)
class _Beside(Data):
    sentences: Data

    def vocabulary(self, experiment: Experiment, lang: str) -> Pending[Vocabulary]:
        return self.sentences.vocabulary(experiment, lang)

    def streams(self, codecs: Callable[[str], Codecs]) -> dict[str, Codec]:
        """The translator writes what the summarizer reads."""
        return super().streams(codecs) | {
            column: replace(codecs(column.lang)[0], lang=column.lang, max_length=LONGEST_SENTENCE)
            for column in self.pairs[1]
        }


def _side_by_side(examples: Rows, pairs: Rows, count: int) -> Rows:
    """A list that is too short starts again."""
    both = ((examples[n % len(examples)], pairs[n % len(pairs)]) for n in range(count))
    rows = (Row(example.line, {**example.cells, **pair.cells}) for example, pair in both)
    return Rows.of([*examples.columns, *pairs.columns], rows)
