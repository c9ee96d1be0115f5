"""From a checkpoint to a model folder."""

from dataclasses import replace
from pathlib import Path

from fairseq_cls.models.checkpoint import read_model
from fairseq_cls.models.folder import write_model_folder


def export_model(
    checkpoint: Path,
    folder: Path,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    sentencepiece_model: Path | None = None,
) -> None:
    """Fill the empty `folder`. The keyword arguments say what a stock checkpoint cannot."""
    model = read_model(checkpoint).with_tokenizer(sentencepiece_model)
    source, target = model.text_sides()
    source = replace(source, lang=source_lang or source.lang)
    target = replace(target, lang=target_lang or target.lang)
    write_model_folder(replace(model, sides=(source, target)), folder)
