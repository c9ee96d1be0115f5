"""The steps that give back-translation its translator: trained here, or the user's."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.parallel import ParallelText
from fairseq_cls.data.side import Side
from fairseq_cls.errors import UserError
from fairseq_cls.recipes import preparation
from fairseq_cls.recipes.experiment import Experiment, read_vocabulary
from fairseq_cls.recipes.methods import CROSS_ENTROPY
from fairseq_cls.recipes.steps import Awaited, fingerprint_files, fingerprint_rows
from fairseq_cls.scoring.corpus import sacrebleu_score
from fairseq_cls.storage import write_text
from fairseq_cls.text.lines import join_lines
from fairseq_cls.text.vocabulary import Vocabulary
from fairseq_cls.translation.documents import translate_documents
from fairseq_cls.translation.opening import is_fairseq_model, open_translator
from fairseq_cls.translation.translator import Translator

logger = logging.getLogger(__name__)

_LONGEST_SENTENCE = 128
_BLEU = "bleu.json"


@dataclass(frozen=True)
class PlannedTranslator(Awaited[Translator]):
    folder: Path | None = None
    """Its model folder, unless it is a Hugging Face model."""
    tested: Path | None = None

    def bleu(self) -> dict[str, Any] | None:
        return dict(json.loads((self.tested / _BLEU).read_bytes())) if self.tested else None


def given_translator(experiment: Experiment, original: str, wanted: str) -> PlannedTranslator:
    name, prefix = (options := experiment.settings.translating).translator, options.prefix
    if name is None:
        raise UserError(
            f"Back-translation needs a translator from {original} to {wanted}, also to align your "
            "own translations. Pass --parallel FILE to train one, or --translator MODEL."
        )
    open_translator(name, original, wanted, prefix)  # refuses a bad one before any step
    if is_fairseq_model(name):
        return _from_folder(experiment.imported(Path(name)), original, wanted)
    identity = {
        "model": fingerprint_files(Path(name)) if Path(name).is_dir() else name,
        "direction": [original, wanted, prefix],
    }
    return PlannedTranslator(identity, lambda: open_translator(name, original, wanted, prefix))


def trained_translator(
    experiment: Experiment,
    parallel: ParallelText,
    languages: tuple[str, str],
    reads: Awaited[Vocabulary],
    beam: int,
) -> PlannedTranslator:
    """`reads` is the teacher's vocabulary, so that both cut a document alike."""
    (original, wanted), preset = languages, experiment.settings.preset
    used = {split: parallel.splits[split] for split in ("train", "valid")}
    writes = experiment.vocabulary([[row.cells[wanted] for row in used["train"]]], wanted)

    def prepare(folder: Path) -> None:
        vocabularies = {original: reads.load(), wanted: read_vocabulary(writes)}
        streams = {lang: Side(lang, vocabularies[lang], _LONGEST_SENTENCE) for lang in languages}
        preparation.write_streams(folder, used, {"document": original, "summary": wanted}, streams)

    settings = {
        "vocabularies": [reads.identity, writes.name],
        "languages": languages,
        "text": fingerprint_rows(used, *languages),
    }
    title = f"Prepare the translator's data: {len(used['train']):,} training pairs"
    data = experiment.plan.add("translator-data", title, settings, prepare, early=True)
    flags = [*CROSS_ENTROPY, "--arch", preset.arch, "--share-decoder-input-output-embed"]
    batch_size = 2 * preset.batch_size  # sentences are shorter than documents
    model = experiment.train("translator", data, used, preset.translator, flags, batch_size)
    translator, rows = _from_folder(model, original, wanted), parallel.splits["test"]

    def test(folder: Path) -> None:
        results = translate_documents(translator.load(), [r.cells[original] for r in rows], beam)
        texts, references = [r.text for r in results], [[row.cells[wanted]] for row in rows]
        bleu = {**sacrebleu_score("bleu", wanted, texts, references), "pairs": len(rows)}
        write_text(folder / "translations.txt", join_lines(texts))
        write_text(folder / _BLEU, json.dumps(bleu))
        logger.info("  BLEU %.1f", 100 * bleu["score"])

    text = fingerprint_rows({"test": rows}, *languages)
    title = f"Test the translator on {len(rows):,} held-out pairs"
    inputs = {"model": model.name, "beam": beam, "text": text}
    tested = experiment.plan.add("translator-test", title, inputs, test)
    return PlannedTranslator(translator.identity, translator.load, model, tested)


def _from_folder(folder: Path, original: str, wanted: str) -> PlannedTranslator:
    return PlannedTranslator(
        folder.name, lambda: open_translator(str(folder), original, wanted, None), folder
    )
