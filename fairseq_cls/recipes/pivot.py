"""The steps of a translator and a summarizer that are trained together (Cheng et al. 2017)."""

from dataclasses import replace
from pathlib import Path

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.corpus.rows import Row, Rows
from fairseq_cls.data.codec import Codec
from fairseq_cls.data.folder import STUDENT_ROLES, TEACHER_ROLES
from fairseq_cls.errors import UserError
from fairseq_cls.recipes.zero_shot import ZeroShot
from fairseq_cls.runs.steps import fingerprint_rows
from fairseq_cls.runs.system import System
from fairseq_cls.stages import preparation
from fairseq_cls.stages.pipeline import judged_on
from fairseq_cls.stages.translator import LONGEST_SENTENCE, sentence_vocabulary


def plan_pivot(steps: ZeroShot, name: str, inputs: Inputs) -> System:
    """Each row holds one example for the summarizer and, in the teacher's streams, one pair."""
    experiment, corpus, summarizer = steps.experiment, steps.corpus, steps.teacher_sides
    source, target = corpus.source_lang, corpus.target_lang
    if not (parallel := inputs.parallel(source, target)):
        raise UserError("It trains its translator with its summarizer. Pass --parallel FILE.")
    if experiment.has_fixed_vocabulary:
        raise UserError(
            "Its translator shares the encoder's embeddings, which a pretrained encoder's cannot "
            "be. Run it without a backbone."
        )
    own, pairs = corpus.teacher_splits(), parallel.splits
    splits = {
        "train": _side_by_side(
            own["train"], pairs["train"], max(len(own["train"]), len(pairs["train"]))
        ),
        "valid": _side_by_side(own["valid"], pairs["valid"], len(own["valid"])),
    }
    columns = corpus.document, corpus.summary, source, target
    roles = dict(zip((*STUDENT_ROLES, *TEACHER_ROLES), columns, strict=True))
    vocabulary = sentence_vocabulary(experiment, parallel, source)

    def prepare(folder: Path) -> None:
        document, summary = (replace(side, lang=target) for side in summarizer.load())
        reads = Codec(source, vocabulary.load(), LONGEST_SENTENCE)
        codecs = document, summary, reads, replace(document, max_length=LONGEST_SENTENCE)
        preparation.write_streams(folder, splits, roles, dict(zip(columns, codecs, strict=True)))

    settings = {
        "vocabularies": [summarizer.identity, vocabulary.identity],
        "roles": roles,
        "text": fingerprint_rows(splits, *columns),
    }
    title = f"Prepare the data of {name}: {len(splits['train']):,} training rows"
    data = experiment.plan.add(f"{name}-data", title, settings, prepare, early=True)
    flags = ["--criterion", "pivot", *experiment.architecture]
    model = experiment.train(name, name, data, splits, experiment.settings.preset.teacher, flags)
    return System(model, corpus.source, corpus.summary, judged_on(own, corpus.source_valid))


def _side_by_side(examples: Rows, pairs: Rows, count: int) -> Rows:
    """A list that is too short starts again."""
    both = ((examples[n % len(examples)], pairs[n % len(pairs)]) for n in range(count))
    rows = (Row(example.line, {**example.cells, **pair.cells}) for example, pair in both)
    return Rows.of([*examples.columns, *pairs.columns], rows)
