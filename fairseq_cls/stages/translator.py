"""The steps that give a recipe its translator: trained here, or the user's."""

import json
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.corpus.parallel import ParallelText
from fairseq_cls.corpus.splits import Splits, count_distinct, hold_out
from fairseq_cls.data.codec import Codec
from fairseq_cls.data.folder import STUDENT_ROLES
from fairseq_cls.errors import UserError
from fairseq_cls.files.lines import join_lines
from fairseq_cls.files.storage import write_text
from fairseq_cls.inference.translation.documents import translate_documents
from fairseq_cls.inference.translation.opening import open_translator
from fairseq_cls.inference.translation.translator import Translator
from fairseq_cls.models.teacher_student import MODEL_NAME
from fairseq_cls.recipes.methods import CROSS_ENTROPY
from fairseq_cls.runs.steps import Pending, fingerprint_rows
from fairseq_cls.scoring.corpus import sacrebleu_score
from fairseq_cls.stages import preparation
from fairseq_cls.stages.experiment import Experiment, from_step, model_identity
from fairseq_cls.store.checkpoint import read_model
from fairseq_cls.store.folder import is_fairseq_model
from fairseq_cls.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

LONGEST_SENTENCE = 128
_BLEU = "bleu.json"


@dataclass(frozen=True)
class PlannedTranslator(Pending[Translator]):
    languages: tuple[str, str]
    beam: int
    prefix: str | None = None
    folder: Path | None = None
    """Its model folder, unless it is a Hugging Face model."""
    tested: Path | None = None

    def bleu(self) -> dict[str, Any] | None:
        return dict(json.loads((self.tested / _BLEU).read_bytes())) if self.tested else None


def plan_translator(
    experiment: Experiment,
    inputs: Inputs,
    original: str,
    wanted: str,
    reads: Pending[Vocabulary] | None = None,
) -> PlannedTranslator:
    """The user's for that direction, or else one trained here, with the vocabulary `reads`."""
    if name := experiment.settings.translating.translators.get(original):
        return _given(experiment, name, (original, wanted))
    if not (parallel := inputs.parallel(original, wanted)):
        also = ", also to align your own translations" * bool(inputs.translations_file)
        raise UserError(
            f"This needs a translator from {original} to {wanted}{also}. Pass --parallel FILE to "
            f"train one, or --translator MODEL, or --translator {original}-{wanted}=MODEL."
        )
    name = "translator" if original == inputs.target_lang else "forward-translator"
    return _trained(experiment, name, parallel, (original, wanted), reads)


def sentence_vocabulary(
    experiment: Experiment, parallel: ParallelText, lang: str
) -> Pending[Vocabulary]:
    return experiment.vocabulary([parallel.splits["train"].texts(lang)], lang)


def fine_tune(
    experiment: Experiment,
    name: str,
    translator: PlannedTranslator,
    pairs: Splits,
    columns: tuple[str, str],
) -> PlannedTranslator:
    """`translator`, trained further to write the second of `columns` from the first."""
    if not (start := translator.folder):
        raise UserError(
            "Only a fairseq translator can be fine-tuned. Pass --parallel FILE to train one, or "
            "give a checkpoint or a model folder as --translator."
        )
    if not pairs["valid"]:
        (document,) = (rows := pairs["train"]).document_columns
        if count_distinct(rows, document) < 2:
            raise UserError(f"Too few rows have {' and '.join(columns)} to validate. Add some.")
        pairs = dict(zip(("train", "valid"), hold_out(rows, rows, document), strict=True))
    roles = dict(zip(STUDENT_ROLES, columns, strict=True))

    def prepare(folder: Path) -> None:
        codecs = zip(columns, read_model(start).text_codecs(), translator.languages, strict=True)
        streams = {column: replace(side, lang=lang) for column, side, lang in codecs}
        preparation.write_streams(folder, pairs, roles, streams)

    data = experiment.plan.add(
        f"{name}-data",
        f"Prepare {len(pairs['train']):,} pairs of summaries",
        {"translator": start.name, "roles": roles, "text": fingerprint_rows(pairs, *columns)},
        prepare,
    )
    flags = [*CROSS_ENTROPY, "--arch", MODEL_NAME, "--start-from", from_step(start)]
    preset = experiment.settings.preset
    schedule = replace(preset.student, lr=min(preset.student.lr, preset.translator.lr))
    model = experiment.train(name, "translator", data, pairs, schedule, flags)
    return _from_folder(experiment, model, translator.languages)


def _given(experiment: Experiment, name: str, languages: tuple[str, str]) -> PlannedTranslator:
    prefix = experiment.settings.translating.prefixes.get(languages[0])

    def load() -> Translator:
        return open_translator(name, *languages, prefix, None, experiment.settings.engine)

    load()  # refuses a bad one before any step
    if is_fairseq_model(name):
        return _from_folder(experiment, experiment.imported(Path(name)), languages)
    identity = {"model": model_identity(name), "direction": [*languages, prefix]}
    return PlannedTranslator(identity, load, languages, experiment.translation_beam, prefix)


def _trained(
    experiment: Experiment,
    name: str,
    parallel: ParallelText,
    languages: tuple[str, str],
    reads: Pending[Vocabulary] | None,
) -> PlannedTranslator:
    (original, wanted), preset = languages, experiment.settings.preset
    used = {split: parallel.splits[split] for split in ("train", "valid")}
    vocabularies = {
        original: reads or sentence_vocabulary(experiment, parallel, original),
        wanted: sentence_vocabulary(experiment, parallel, wanted),
    }
    roles = dict(zip(STUDENT_ROLES, languages, strict=True))

    def prepare(folder: Path) -> None:
        streams = {
            lang: Codec(lang, vocabulary.load(), LONGEST_SENTENCE)
            for lang, vocabulary in vocabularies.items()
        }
        preparation.write_streams(folder, used, roles, streams)

    settings = {
        "vocabularies": [vocabulary.identity for vocabulary in vocabularies.values()],
        "languages": languages,
        "text": fingerprint_rows(used, *languages),
    }
    title = f"Prepare the {name}'s data: {len(used['train']):,} training pairs"
    data = experiment.plan.add(f"{name}-data", title, settings, prepare, early=True)
    flags = [*CROSS_ENTROPY, "--arch", preset.arch, "--share-decoder-input-output-embed"]
    model = experiment.train(name, "translator", data, used, preset.translator, flags)
    translator, rows = _from_folder(experiment, model, languages), parallel.splits["test"]

    def test(folder: Path) -> None:
        originals = list(rows.texts(original))
        results = translate_documents(translator.load(), originals, translator.beam)
        texts, references = [r.text for r in results], [[row.cells[wanted]] for row in rows]
        bleu = {**sacrebleu_score("bleu", wanted, texts, references), "pairs": len(rows)}
        write_text(folder / "translations.txt", join_lines(texts))
        write_text(folder / _BLEU, json.dumps(bleu))
        logger.info("  BLEU %.1f", 100 * bleu["score"])

    text = fingerprint_rows({"test": rows}, *languages)
    title = f"Test the {name} on {len(rows):,} held-out pairs"
    inputs = {"model": translator.identity, "beam": translator.beam, "text": text}
    tested = experiment.plan.add(f"{name}-test", title, inputs, test, revision=1)
    return replace(translator, tested=tested)


def _from_folder(
    experiment: Experiment, folder: Path, languages: tuple[str, str]
) -> PlannedTranslator:
    def load() -> Translator:
        return open_translator(str(folder), *languages, None, None, experiment.settings.engine)

    identity = experiment.decoding_identity(folder)
    return PlannedTranslator(identity, load, languages, experiment.translation_beam, folder=folder)
