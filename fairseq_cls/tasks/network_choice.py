"""A new student's settings: the user's, those of a model that it follows, or a backbone's."""

import logging
from argparse import Namespace
from typing import Any

from fairseq_cls.data.folder import STUDENT_ROLES, DataFolder
from fairseq_cls.errors import UserError
from fairseq_cls.models.backbone import Backbone
from fairseq_cls.models.seq2seq.backbone import Seq2SeqBackbone
from fairseq_cls.models.seq2seq.blueprint import Seq2SeqConfig
from fairseq_cls.models.seq2seq.fit import warn_of_overflow
from fairseq_cls.models.teacher_student import MODEL_NAME, set_defaults
from fairseq_cls.store.trained import TrainedModel

logger = logging.getLogger(__name__)

_SIZES = ("encoder_embed_dim", "decoder_embed_dim", "encoder_layers", "decoder_layers")
_TIED = "share_decoder_input_output_embed"


def choose_network(
    args: Namespace,
    cfg: Any,
    folder: DataFolder,
    template: TrainedModel | None,
    backbone: Backbone | None,
) -> None:
    """Completes `args`. `template` is the starting point or the teacher."""
    asked = {name: size for name in _SIZES if (size := getattr(args, name, None))}
    if template and args.arch == MODEL_NAME:
        set_defaults(args, template.network)
        if template.blueprint:
            setattr(args, _TIED, template.network[_TIED])
    if backbone:
        vars(args).update(backbone.network)
    if not (blueprint := Seq2SeqConfig.of(vars(args))):
        if cfg.summarizer_prefix is not None:
            raise UserError(
                "Only a whole pretrained model takes --summarizer-prefix. Leave it out."
            )
        return

    source, target = map(folder.codec, STUDENT_ROLES)
    if isinstance(backbone, Seq2SeqBackbone):
        for role in STUDENT_ROLES:
            if folder.codec(role).vocabulary.symbols != backbone.vocabulary.symbols:
                raise UserError(
                    f"{folder.dictionary_path(role)} is not the vocabulary of {backbone.name}. "
                    f"Prepare the data with --backbone {backbone.name}."
                )
    elif {len(side.dictionary) for side in (source, target)} != {len(blueprint.library_ids)}:
        raise UserError(
            f"{folder.path} lacks the vocabulary of the pretrained teacher on one side. Give the "
            "student an --arch of its own, or prepare the data with that --teacher."
        )
    if cfg.summarizer_prefix is not None:
        blueprint = blueprint.with_prefix(cfg.summarizer_prefix, source.vocabulary)
    name = cfg.backbone or (template and template.path)
    vars(args).update(settings := blueprint.between(name, source.lang, target.lang).settings)
    if any(size != settings[name] for name, size in asked.items()):
        logger.warning("A whole pretrained model keeps its shape: --arch and sizes do nothing.")
    if getattr(args, "fp16", False) or getattr(args, "amp", False):
        warn_of_overflow(blueprint)
