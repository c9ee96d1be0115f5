"""The task: a data folder's streams by role, a student, its starting point and its teacher."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Optional

from fairseq.data import Dictionary, ListDataset
from fairseq.dataclass import FairseqDataclass
from fairseq.tasks import FairseqTask, register_task
from fairseq.utils import split_paths
from omegaconf import II
from torch import Tensor

from fairseq_cls.compat import forbid_pieces, mend_repeat_blocking
from fairseq_cls.criterions.companions import CompanionCriterion, PivotCriterion
from fairseq_cls.criterions.teaching import TeachingCriterion
from fairseq_cls.data.codec import STOCK_MAX_LENGTH, Codec
from fairseq_cls.data.dataset import SummaryDataset, Truncated, load_links, load_streams
from fairseq_cls.data.folder import STUDENT_ROLES, TEACHER_ROLES, DataFolder
from fairseq_cls.errors import UserError, check_range
from fairseq_cls.models.backbone import open_backbone
from fairseq_cls.models.teacher_student import (
    POSITIONS,
    TeacherStudentModel,
    set_defaults,
)
from fairseq_cls.patches import loop
from fairseq_cls.plugins import load_plugin
from fairseq_cls.store.checkpoint import read_model, task_state
from fairseq_cls.store.opening import open_model
from fairseq_cls.store.trained import TrainedModel
from fairseq_cls.tasks import first_weights
from fairseq_cls.tasks.first_weights import SCRATCH, check_dictionaries
from fairseq_cls.tasks.network_choice import choose_network
from fairseq_cls.tasks.validation import ValidationRouge, log_rouge

TASK_NAME = "cross_lingual_summarization"
_SAMPLED_ROWS = 1000


def _option(text: str, default: Any = None, **metadata: str) -> Any:
    return field(default=default, metadata={"help": text, **metadata})


@dataclass
class SummarizationConfig(FairseqDataclass):
    data: Optional[str] = _option("a folder from fairseq-cls or from fairseq-preprocess")
    source_lang: Optional[str] = _option("the stream of documents", argparse_alias="-s")
    target_lang: Optional[str] = _option("the stream of summaries", argparse_alias="-t")
    teacher_lang: Optional[str] = _option("the stream of the teacher's summaries")
    teacher: Optional[str] = _option("the teacher: a checkpoint or a model folder")
    teacher_cache_gb: float = _option("keep this much of its output on disk", default=4.0)
    start_from: Optional[str] = _option(
        f"the first weights: a checkpoint, a model folder or '{SCRATCH}' (default: the teacher's)"
    )
    backbone: Optional[str] = _option("a pretrained model: a Hugging Face name or folder")
    summarizer_prefix: Optional[str] = _option("what such a model reads before each document")
    plugin: Optional[str] = _option("a Python file that registers your own criterion")
    max_source_positions: Optional[int] = _option("truncate documents to this many pieces")
    max_target_positions: Optional[int] = _option("truncate summaries to this many pieces")
    eval_rouge: bool = _option("report ROUGE at each validation", default=False)
    eval_rouge_beam: int = _option("the beam for --eval-rouge", default=1)
    save_interval_minutes: float = _option("also save this often; 0 for never", default=15.0)

    seed: int = II("common.seed")
    dataset_impl: Optional[str] = II("dataset.dataset_impl")
    train_subset: str = II("dataset.train_subset")
    max_tokens: Optional[int] = II("dataset.max_tokens")
    max_tokens_valid: Optional[int] = II("dataset.max_tokens_valid")
    save_dir: str = II("checkpoint.save_dir")
    restore_file: str = II("checkpoint.restore_file")
    finetune_from_model: Optional[str] = II("checkpoint.finetune_from_model")
    path: Optional[str] = II("common_eval.path")


@register_task(TASK_NAME, dataclass=SummarizationConfig)
class SummarizationTask(FairseqTask):
    cfg: SummarizationConfig

    def __init__(self, cfg: SummarizationConfig) -> None:
        super().__init__(cfg)
        self.folder = DataFolder.open(
            Path(str(cfg.data)), cfg.source_lang, cfg.target_lang, cfg.teacher_lang
        )
        self._limits: dict[str, int] = {}  # in pieces, for each role that is in use
        self._links: str | None = None
        self._has_translator = False
        self._has_two_parts: bool | None = None
        self._limit_lengths(STUDENT_ROLES)
        for path in split_paths(cfg.path) if cfg.path else []:
            check_dictionaries(model := read_model(Path(path)), self.folder, STUDENT_ROLES)
            self._has_two_parts = model.codecs[1].has_two_parts if model.codecs else None

    @classmethod
    def setup_task(cls, cfg: SummarizationConfig, **_: Any) -> "SummarizationTask":
        return cls(cfg)

    @property
    def source_dictionary(self) -> Dictionary:
        return self.folder.codec("document").dictionary

    @property
    def target_dictionary(self) -> Dictionary:
        return self.folder.codec("summary").dictionary

    def has_sharded_data(self, split: str) -> bool:
        return False

    def max_positions(self) -> tuple[int, int]:
        return self._limits["document"], self._limits["summary"]

    def load_dataset(self, split: str, combine: bool = False, **_: Any) -> None:
        cfg = self.cfg
        batch = cfg.max_tokens if split == cfg.train_subset else cfg.max_tokens_valid
        limits = {role: min(limit, batch or limit) for role, limit in self._limits.items()}
        streams = load_streams(self.folder, split, limits, impl=cfg.dataset_impl, combine=combine)
        links = load_links(self.folder, split, self._links, streams) if self._links else None
        self.datasets[split] = SummaryDataset(streams, cfg.seed, links)
        if split == cfg.train_subset and not cfg.path:
            rows, separator = streams["summary"], self.folder.codec("summary").separator
            spread = range(0, len(rows), len(rows) // _SAMPLED_ROWS + 1)
            self._has_two_parts = any(separator in rows[row] for row in spread)

    def build_dataset_for_inference(
        self, src_tokens: Sequence[Tensor], src_lengths: Sequence[int], **_: Any
    ) -> SummaryDataset:
        documents = Truncated(ListDataset(src_tokens, src_lengths), self._limits["document"])
        return SummaryDataset({"document": documents}, self.cfg.seed)

    def build_model(self, cfg: Namespace, from_checkpoint: bool = False) -> TeacherStudentModel:
        if not from_checkpoint:
            loop.install(self.cfg.save_interval_minutes)
        self._student: TeacherStudentModel = (
            super().build_model(cfg, from_checkpoint) if from_checkpoint else self._new_student(cfg)
        )
        self._limit_lengths(STUDENT_ROLES, self._student)
        return self._student

    def build_criterion(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        if self.cfg.plugin:
            load_plugin(Path(self.cfg.plugin))  # a spawned worker has not seen the command line
        criterion = super().build_criterion(cfg, from_checkpoint)
        if isinstance(criterion, TeachingCriterion):
            self._attach_teacher(criterion, cfg._name)
        elif isinstance(criterion, CompanionCriterion):
            criterion.add_companion(self._student, self.folder)
            self._limit_lengths(TEACHER_ROLES, self._student)
            self._has_translator = isinstance(criterion, PivotCriterion)
        return criterion

    def build_generator(self, *args: Any, **kwargs: Any) -> Any:
        generator = super().build_generator(*args, **kwargs)
        mend_repeat_blocking(generator, self.folder.codec("summary").separator)
        forbid_pieces(generator, self._side("summary").forbidden)
        return generator

    def train_step(
        self, *args: Any, ignore_grad: bool = False, **kwargs: Any
    ) -> tuple[Tensor, int, dict[str, Any]]:
        loss, sample_size, logs = super().train_step(*args, ignore_grad=ignore_grad, **kwargs)
        if ignore_grad:  # a stand-in for a batch that only other processes have
            return loss, 0, {name: 0 * value for name, value in logs.items()}
        return loss, sample_size, logs

    def valid_step(
        self, sample: dict[str, Any], model: Any, criterion: Any
    ) -> tuple[Tensor, int, dict[str, Any]]:
        loss, sample_size, logs = super().valid_step(sample, model, criterion)
        if not loss.isfinite():
            raise FloatingPointError("the validation loss is not finite")
        if self.cfg.eval_rouge:
            logs |= self._rouge.sums(sample)
        return loss, sample_size, logs

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        log_rouge(logging_outputs)

    def state_dict(self) -> dict[str, Any]:
        translator = list(map(self._side, TEACHER_ROLES)) if self._has_translator else []
        return task_state(self._side("document"), self._side("summary"), translator)

    def get_checkpoint_dict(self) -> dict[str, Any]:
        return {type(self).__name__: loop.patience_state()}

    def set_checkpoint_dict(self, state: dict[str, Any]) -> None:
        loop.restore_patience(state)

    @cached_property
    def _teacher(self) -> TrainedModel | None:
        lang = self.folder.codec("teacher_summary").lang
        return open_model(Path(self.cfg.teacher), lang) if self.cfg.teacher else None

    @cached_property
    def _rouge(self) -> ValidationRouge:
        return ValidationRouge(self._student, self._side("summary"), self.cfg.eval_rouge_beam)

    def _side(self, role: str) -> Codec:
        parts = self._has_two_parts if role == "summary" else False
        return replace(self.folder.codec(role), max_length=self._limits[role], has_two_parts=parts)

    def _limit_lengths(self, roles: Sequence[str], model: Any = None) -> None:
        for index, role in enumerate(roles):
            limit = getattr(self.cfg, POSITIONS[index]) or self.folder.codec(role).max_length
            self._limits[role] = min(limit, model.max_positions()[index]) if model else limit

    def _new_student(self, args: Namespace) -> TeacherStudentModel:
        teacher, start = self._teacher, first_weights.starting_point(self.cfg)
        if teacher:
            check_dictionaries(teacher, self.folder, TEACHER_ROLES)
        if start:
            check_dictionaries(start, self.folder, STUDENT_ROLES)
        backbone = open_backbone(self.cfg.backbone) if self.cfg.backbone else None
        choose_network(args, self.cfg, self.folder, start or teacher, backbone)
        limits = zip(POSITIONS, self.max_positions(), strict=True)
        set_defaults(args, {option: max(limit, STOCK_MAX_LENGTH) for option, limit in limits})

        student: TeacherStudentModel = super().build_model(args)
        started = False
        if start:
            first_weights.start_from(student, start)
        elif teacher and self.cfg.start_from != SCRATCH:
            started = first_weights.start_from_teacher(student, teacher, self.folder)
        if not (start or started):
            first_weights.start_from_backbone(student, backbone, self.folder)
        return student

    def _attach_teacher(self, criterion: TeachingCriterion, name: str) -> None:
        teacher, folder = self._teacher, self.folder
        if teacher is None:
            raise UserError(f"--criterion {name} needs --teacher: a checkpoint or a model folder.")
        criterion.check_teacher(teacher, self._student, folder)
        network = teacher.build(*(folder.codec(role).dictionary for role in TEACHER_ROLES))
        check_range("--teacher-cache-gb", self.cfg.teacher_cache_gb, 0)
        self._student.attach_teacher(network, self.cfg.teacher_cache_gb * 2**30)
        del self._teacher  # the network has its own copy of the weights
        self._limit_lengths(TEACHER_ROLES, network)
        self._links = criterion.links
        if criterion.compares_positions:
            shorter = min(self._limits["summary"], self._limits["teacher_summary"])
            self._limits |= {"summary": shorter, "teacher_summary": shorter}
