"""Where a student's first weights come from, and whether a trained model fits a data folder."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairseq_cls.data.folder import STUDENT_ROLES, DataFolder
from fairseq_cls.errors import UserError
from fairseq_cls.models.backbone import Backbone
from fairseq_cls.models.seq2seq.blueprint import SETTING
from fairseq_cls.models.teacher_student import TeacherStudentModel
from fairseq_cls.store.checkpoint import read_model
from fairseq_cls.store.opening import open_model
from fairseq_cls.store.trained import TrainedModel

logger = logging.getLogger(__name__)

SCRATCH = "scratch"


def starting_point(cfg: Any) -> TrainedModel | None:
    """The checkpoint that fairseq is about to restore, or else the model of --start-from."""
    is_last = cfg.restore_file == "checkpoint_last.pt"
    restored = Path(cfg.save_dir, cfg.restore_file) if is_last else Path(cfg.restore_file)
    if restored.is_file():
        return read_model(restored)
    start = cfg.finetune_from_model or cfg.start_from
    return open_model(Path(start)) if start and start != SCRATCH else None


def start_from(student: TeacherStudentModel, start: TrainedModel) -> None:
    if mismatch := start.weight_mismatch(student):
        raise UserError(
            f"The model cannot start from {start.path}: {mismatch}. "
            "Leave out --arch and the size flags to take its shape."
        )
    student.load_state_dict(dict(start.weights))


def start_from_teacher(
    student: TeacherStudentModel, teacher: TrainedModel, folder: DataFolder
) -> bool:
    """Whether it could. A student of another depth or vocabulary can still be taught."""
    mismatch = _dictionary_mismatch(teacher, folder, STUDENT_ROLES)
    if mismatch := mismatch or teacher.weight_mismatch(student):
        back_translated = folder.roles["document"] != folder.roles["teacher_document"]
        level = logging.INFO if back_translated else logging.WARNING  # two languages are meant
        logger.log(level, "The student starts from scratch, not from the teacher: %s", mismatch)
    else:
        logger.info("The student starts from the teacher's weights.")
        student.load_state_dict(dict(teacher.weights))
    return not mismatch


def start_from_backbone(
    student: TeacherStudentModel, backbone: Backbone | None, folder: DataFolder
) -> None:
    if backbone:
        backbone.initialise(student, *(folder.codec(role).vocabulary for role in STUDENT_ROLES))
    elif any(getattr(student.settings, name, None) for name in ("backbone_config", SETTING)):
        raise UserError(
            "The student takes the teacher's pretrained network, but not its weights. "
            "Name that model with --backbone, or give the student an --arch of its own."
        )


def check_dictionaries(model: TrainedModel, folder: DataFolder, roles: Sequence[str]) -> None:
    if mismatch := _dictionary_mismatch(model, folder, roles):
        raise UserError(
            f"{mismatch}. Prepare the data with that model's dictionaries: give it as --teacher "
            "to fairseq-cls prepare or backtranslate, or use fairseq-preprocess --srcdict "
            "--tgtdict."
        )
    if model.codecs is None:
        logger.warning("The dictionaries of %s were not found: only sizes match.", model.path)


def _dictionary_mismatch(
    model: TrainedModel, folder: DataFolder, roles: Sequence[str]
) -> str | None:
    for index, role in enumerate(roles):
        vocabulary, path = folder.codec(role).vocabulary, folder.dictionary_path(role)
        if mismatch := model.dictionary_mismatch(index, vocabulary, path):
            return mismatch
    return None
