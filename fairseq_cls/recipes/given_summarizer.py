"""The step that makes a model folder of the user's --summarizer, with no training."""

from dataclasses import asdict, replace
from pathlib import Path

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.data.side import Side
from fairseq_cls.errors import UserError
from fairseq_cls.models.backbone import open_seq2seq
from fairseq_cls.models.checkpoint import read_model
from fairseq_cls.models.folder import is_fairseq_model, write_model_folder
from fairseq_cls.models.search import Decoding
from fairseq_cls.models.seq2seq.backbone import Seq2SeqBackbone
from fairseq_cls.models.seq2seq.fit import Pretrained
from fairseq_cls.models.trained import TrainedModel
from fairseq_cls.recipes.experiment import Experiment, pretrained_identity
from fairseq_cls.recipes.inputs import Inputs
from fairseq_cls.recipes.steps import fingerprint_files
from fairseq_cls.recipes.system import System

_LONGEST_SUMMARY = 128  # where a model states none


def plan_given_summarizer(experiment: Experiment, inputs: Inputs, lang: str) -> System:
    """It reads and writes `lang`."""
    name, prefix = str(experiment.settings.summarizer), experiment.settings.summarizer_prefix
    if is_fairseq_model(name):
        if prefix is not None:
            raise UserError(f"{name} takes no other prompt. Leave out --summarizer-prefix.")
        model, identity = (
            _trained(experiment, inputs, Path(name), lang),
            fingerprint_files(Path(name)),
        )
    else:
        backbone = open_seq2seq(name, prefix)
        documents = inputs.unused_documents if lang == inputs.source_lang else []
        Pretrained(name, backbone.blueprint, backbone.vocabulary).check({f"doc_{lang}": documents})
        model, identity = _pretrained(experiment, backbone, lang), pretrained_identity(name)
    step = experiment.plan.add(
        "given-summarizer",
        f"Copy {name}",
        {"model": identity, "lang": lang, "prefix": prefix, "limits": asdict(experiment.limits)},
        lambda folder: write_model_folder(model, folder),
        early=True,
    )
    return System(step, f"doc_{lang}", f"summary_{lang}", {"train": Rows.of([], [])})


def _trained(experiment: Experiment, inputs: Inputs, path: Path, lang: str) -> TrainedModel:
    model = read_model(path)
    reads, writes = (side.lang for side in model.text_sides())
    # A stock model's languages are only the names of its streams, such as "src".
    if {reads, writes} & {inputs.source_lang, inputs.target_lang} - {lang}:
        raise UserError(
            f"{path} reads {reads} and writes {writes}, and this recipe summarizes in {lang}. "
            "Give such a model, or use the other pipeline."
        )
    return replace(model, sides=experiment.limits.for_model(model))


def _pretrained(experiment: Experiment, backbone: Seq2SeqBackbone, lang: str) -> TrainedModel:
    """With the search of its makers, within the user's limits."""
    theirs, most = backbone.search, backbone.max_lengths
    longest = theirs.get("max_new_tokens") or theirs.get("max_length") or _LONGEST_SUMMARY
    sides = [Side(lang, backbone.vocabulary, n) for n in (most[0], min(longest, most[1]))]
    network = backbone.network | backbone.blueprint.between(backbone.name, lang, lang).settings
    model = TrainedModel(Path(backbone.name), network, backbone.weights, (sides[0], sides[1]))
    source, target = experiment.limits.for_model(model)
    shortest = theirs.get("min_new_tokens") or theirs.get("min_length") or 1
    decoding = Decoding(
        beam=theirs.get("num_beams") or Decoding.beam,
        min_length=shortest if shortest < target.max_length else 1,
        length_penalty=theirs.get("length_penalty", Decoding.length_penalty),
        no_repeat_ngram=theirs.get("no_repeat_ngram_size", Decoding.no_repeat_ngram),
    )
    return replace(model, sides=(source, target), decoding=decoding)
