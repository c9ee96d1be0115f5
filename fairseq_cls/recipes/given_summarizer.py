"""The step that makes a model folder of the user's --summarizer, with no training."""

from dataclasses import asdict, replace
from pathlib import Path

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.errors import UserError
from fairseq_cls.models.backbone import open_seq2seq
from fairseq_cls.models.seq2seq.fit import Pretrained
from fairseq_cls.runs.system import System
from fairseq_cls.stages.experiment import Experiment, model_identity
from fairseq_cls.store.checkpoint import read_model
from fairseq_cls.store.folder import is_fairseq_model, write_model_folder
from fairseq_cls.store.opening import ready_summarizer
from fairseq_cls.store.trained import TrainedModel
from fairseq_cls.text.languages import is_other_language


def plan_given_summarizer(experiment: Experiment, inputs: Inputs, lang: str) -> System:
    """It reads and writes `lang`."""
    name, prefix = str(experiment.settings.summarizer), experiment.settings.summarizer_prefix
    if is_fairseq_model(name):
        if prefix is not None:
            raise UserError(f"{name} takes no other prompt. Leave out --summarizer-prefix.")
        model = _trained(Path(name), lang)
    else:
        backbone = open_seq2seq(name, prefix)
        documents = inputs.unused_documents if lang == inputs.source_lang else []
        Pretrained(name, backbone.blueprint, backbone.vocabulary).check({f"doc_{lang}": documents})
        model = ready_summarizer(backbone, lang)
    codecs = experiment.limits.for_model(model)
    model = replace(model, codecs=codecs, decoding=model.decoding.within(codecs[1].max_length))
    step = experiment.plan.add(
        "given-summarizer",
        f"Copy {name}",
        {
            "model": model_identity(name),
            "lang": lang,
            "prefix": prefix,
            "limits": asdict(experiment.limits),
        },
        lambda folder: write_model_folder(model, folder),
        early=True,
        revision=1,
    )
    return System(step, f"doc_{lang}", f"summary_{lang}", {"train": Rows.of([], [])})


def _trained(path: Path, lang: str) -> TrainedModel:
    model = read_model(path)
    reads, writes = (side.lang for side in model.text_codecs())
    if is_other_language(reads, lang) or is_other_language(writes, lang):
        raise UserError(
            f"{path} reads {reads} and writes {writes}, and this recipe summarizes in {lang}. "
            "Give such a model, or use the other pipeline."
        )
    return model
