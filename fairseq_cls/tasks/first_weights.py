"""A new student: where its shape and its first weights come from."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from fairseq_cls.data.folder import STUDENT_ROLES, DataFolder
from fairseq_cls.defaults import SCRATCH
from fairseq_cls.errors import UserError
from fairseq_cls.models.kind import Backbone, set_defaults
from fairseq_cls.models.kinds import KINDS, kind_of
from fairseq_cls.models.teacher_student import MODEL_NAME, TeacherStudentModel
from fairseq_cls.store.checkpoint import read_model
from fairseq_cls.store.opening import open_model
from fairseq_cls.store.trained import TrainedModel

logger = logging.getLogger(__name__)

_SIZES = ("encoder_embed_dim", "decoder_embed_dim", "encoder_layers", "decoder_layers")
_TIED = "share_decoder_input_output_embed"


def starting_point(cfg: Any) -> TrainedModel | None:
    """The checkpoint that fairseq is about to restore, or else the model of --start-from."""
    is_last = cfg.restore_file == "checkpoint_last.pt"
    restored = Path(cfg.save_dir, cfg.restore_file) if is_last else Path(cfg.restore_file)
    if restored.is_file():
        return read_model(restored)
    start = cfg.finetune_from_model or cfg.start_from
    return open_model(Path(start)) if start and start != SCRATCH else None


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
        if template.kind.is_complete:
            setattr(args, _TIED, template.network[_TIED])
    if backbone:
        vars(args).update(
            dict.fromkeys(k.setting for k in KINDS if k.backbones), **backbone.network
        )
    kind, origin = kind_of(vars(args)), cfg.backbone or (template and template.path)
    vars(args).update(kind.settings_for(folder, origin, backbone, cfg.summarizer_prefix))
    if kind.is_complete and any(size != getattr(args, name) for name, size in asked.items()):
        logger.warning("A pretrained encoder-decoder keeps its shape: --arch and sizes do nothing.")


def give_first_weights(
    student: TeacherStudentModel,
    folder: DataFolder,
    start: TrainedModel | None,
    teacher: TrainedModel | None,
    backbone: Backbone | None,
) -> None:
    """From the first of the three that is there and fits. Only the teacher need not fit."""
    if start and (mismatch := start.weight_mismatch(student)):
        raise UserError(
            f"The model cannot start from {start.path}: {mismatch}. "
            "Leave out --arch and the size flags to take its shape."
        )
    if teacher and not start:
        mismatch = teacher.data_mismatch(folder, STUDENT_ROLES) or teacher.weight_mismatch(student)
        if mismatch:
            back_translated = folder.roles["document"] != folder.roles["teacher_document"]
            level = logging.INFO if back_translated else logging.WARNING  # two languages are meant
            logger.log(level, "The student starts from scratch, not from the teacher: %s", mismatch)
        else:
            logger.info("The student starts from the teacher's weights.")
            start = teacher
    if start:
        student.load_state_dict(dict(start.weights))
    elif backbone:
        student.kind.start_from(backbone, student, folder)
    elif student.kind.backbones:
        raise UserError(
            "The student takes the teacher's pretrained network, but not its weights. "
            "Name that model with --backbone, or give the student an --arch of its own."
        )
