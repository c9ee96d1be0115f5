"""From a model as the user names it, ours or Hugging Face's, to a trained model."""

from pathlib import Path

from fairseq_cls.data.codec import Codec
from fairseq_cls.defaults import PRETRAINED_LIMITS
from fairseq_cls.models.decoding import Decoding
from fairseq_cls.models.seq2seq.kind import Seq2SeqBackbone
from fairseq_cls.store.checkpoint import read_model
from fairseq_cls.store.folder import is_fairseq_model
from fairseq_cls.store.trained import TrainedModel


def open_model(name: Path, lang: str | None = None) -> TrainedModel:
    """A teacher or a starting point. One from Hugging Face is set to read and write `lang`."""
    if is_fairseq_model(str(name)):
        return read_model(name)
    backbone = Seq2SeqBackbone.open(str(name))
    return _trained(backbone, lang, PRETRAINED_LIMITS, Decoding())


def ready_summarizer(backbone: Seq2SeqBackbone, lang: str) -> TrainedModel:
    """It reads as much as it can, and searches as its makers do."""
    theirs = backbone.search
    longest = theirs.get("max_new_tokens") or theirs.get("max_length") or PRETRAINED_LIMITS[1]
    decoding = Decoding(
        beam=theirs.get("num_beams") or Decoding.beam,
        min_length=theirs.get("min_new_tokens") or theirs.get("min_length") or 1,
        length_penalty=theirs.get("length_penalty", Decoding.length_penalty),
        no_repeat_ngram=theirs.get("no_repeat_ngram_size", Decoding.no_repeat_ngram),
    )
    return _trained(backbone, lang, (backbone.max_lengths[0], longest), decoding)


def _trained(
    backbone: Seq2SeqBackbone, lang: str | None, limits: tuple[int, int], decoding: Decoding
) -> TrainedModel:
    source, target = (
        Codec(lang or "", backbone.vocabulary, min(limit, most))
        for limit, most in zip(limits, backbone.max_lengths, strict=True)
    )
    config = backbone.config.between(backbone.name, lang, lang) if lang else backbone.config
    network = backbone.network | config.settings
    return TrainedModel(Path(backbone.name), network, backbone.weights, (source, target), decoding)
