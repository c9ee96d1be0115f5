"""The task: a data folder's streams by role, a student, its starting point and its teachers."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Optional

from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.data import Dictionary, ListDataset
from fairseq.dataclass import FairseqDataclass
from fairseq.tasks import FairseqTask, register_task
from fairseq.utils import split_paths
from omegaconf import II
from torch import Tensor

from fairseq_cls.criterions.term import LossTerm, option
from fairseq_cls.data.codec import STOCK_MAX_LENGTH, Codec
from fairseq_cls.data.dataset import (
    SummaryDataset,
    TrainingText,
    Truncated,
    in_parts,
    load_links,
    load_streams,
)
from fairseq_cls.data.folder import STUDENT_ROLES, TEACHER, TEACHER_ROLES, DataFolder, roles_of
from fairseq_cls.defaults import SCRATCH
from fairseq_cls.errors import UserError, check_range
from fairseq_cls.hardware.cpu import tune_for_training
from fairseq_cls.models.kind import set_defaults
from fairseq_cls.models.kinds import open_backbone
from fairseq_cls.models.teacher_student import POSITIONS, TeacherStudentModel
from fairseq_cls.patches import loop
from fairseq_cls.patches.search import enforce_rules
from fairseq_cls.plugins import load_plugin
from fairseq_cls.store.checkpoint import read_model, task_state
from fairseq_cls.store.opening import open_model
from fairseq_cls.store.trained import TrainedModel
from fairseq_cls.tasks import first_weights
from fairseq_cls.tasks.validation import log_rouge, rouge_sums

TASK_NAME = "cross_lingual_summarization"
_SAMPLED_ROWS = 1000
_PIECES_AT_ONCE = 2048  # a model of base size keeps 1 MB for each, and a CPU gains nothing by more


@dataclass
class SummarizationConfig(FairseqDataclass):
    data: Optional[str] = option(None, "a folder from fairseq-cls or from fairseq-preprocess")
    source_lang: Optional[str] = option(None, "the stream of documents", argparse_alias="-s")
    target_lang: Optional[str] = option(None, "the stream of summaries", argparse_alias="-t")
    teacher_lang: Optional[str] = option(None, "the stream of the teacher's summaries")
    teacher: Optional[str] = option(None, "the teacher: a checkpoint or a model folder")
    teacher_cache_gb: float = option(4.0, "keep this much of its output on disk")
    state_cache: Optional[str] = option(None, "a folder for the output of frozen layers on a CPU")
    frozen_layers: Optional[int] = option(None, "of a --backbone under a decoder that copies")
    start_from: Optional[str] = option(None, f"a model, or '{SCRATCH}' (default: the teacher)")
    backbone: Optional[str] = option(None, "a pretrained model: a Hugging Face name or folder")
    summarizer_prefix: Optional[str] = option(None, "what such a model reads before each document")
    lora_rank: Optional[int] = option(None, "train only adapters of this rank in such a model")
    plugin: Optional[str] = option(None, "a Python file that registers your own criterion or term")
    max_source_positions: Optional[int] = option(None, "truncate documents to this many pieces")
    max_target_positions: Optional[int] = option(None, "truncate summaries to this many pieces")
    eval_rouge: bool = option(False, "report ROUGE at each validation")
    eval_rouge_beam: int = option(1, "the beam for --eval-rouge")
    fp32: bool = option(False, "multiply in fp32 also where bf16 is faster")
    save_interval_minutes: float = option(15.0, "also save this often; 0 for never")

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
        streams = cfg.source_lang, cfg.target_lang, cfg.teacher_lang
        self.folder = DataFolder.open(Path(str(cfg.data)), *streams)
        self._codecs: dict[str, Codec] = {}  # with their limits here, for each role that is in use
        self._marks: dict[str, int] = {}
        self._links: dict[str, str] = {}
        self._teachers: dict[str, TrainedModel] = {}
        self._has_two_parts: bool | None = None
        self._is_new, self._wrote = False, set[str]()
        self._use_streams(STUDENT_ROLES)
        for path in split_paths(cfg.path) if cfg.path else []:
            (model := read_model(Path(path))).check_data(self.folder, STUDENT_ROLES)
            model.require_one_language("fairseq's search")
            self._has_two_parts = model.codecs[1].has_two_parts if model.codecs else None

    @classmethod
    def setup_task(cls, cfg: SummarizationConfig, **_: Any) -> "SummarizationTask":
        if loop.is_training():
            tune_for_training()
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
        return self._codecs["document"].max_length, self._codecs["summary"].max_length

    def load_dataset(self, split: str, combine: bool = False, **_: Any) -> None:
        cfg = self.cfg
        batch = cfg.max_tokens if split == cfg.train_subset else cfg.max_tokens_valid
        most = batch or sys.maxsize
        codecs = {role: c.with_limit(min(c.max_length, most)) for role, c in self._codecs.items()}
        streams = load_streams(self.folder, split, codecs, impl=cfg.dataset_impl, combine=combine)
        links = {
            teacher: load_links(self.folder, split, kind, streams, teacher)
            for teacher, kind in self._links.items()
        }
        self.datasets[split] = SummaryDataset(streams, cfg.seed, links, self._marks)
        if split == cfg.train_subset and not cfg.path:
            rows, separator = streams["summary"], self.folder.codec("summary").separator
            spread = range(0, len(rows), len(rows) // _SAMPLED_ROWS + 1)
            self._has_two_parts = any(separator in rows[row] for row in spread)

    def build_dataset_for_inference(
        self, src_tokens: Sequence[Tensor], src_lengths: Sequence[int], **_: Any
    ) -> SummaryDataset:
        documents = Truncated(ListDataset(src_tokens, src_lengths), self._codecs["document"])
        return SummaryDataset({"document": documents}, self.cfg.seed)

    def build_model(self, cfg: Namespace, from_checkpoint: bool = False) -> TeacherStudentModel:
        self._student: TeacherStudentModel = (
            super().build_model(cfg, from_checkpoint) if from_checkpoint else self._new_student(cfg)
        )
        self._use_streams(STUDENT_ROLES, self._student)
        return self._student

    def build_criterion(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        self._load_plugin()
        criterion = super().build_criterion(cfg, from_checkpoint)
        self._provide_for(getattr(criterion, "summands", ()), cfg._name)
        if self._is_new:
            self._prepare_student()
        return criterion

    def build_generator(self, *args: Any, **kwargs: Any) -> Any:
        generator, target = super().build_generator(*args, **kwargs), self._codec("summary")
        enforce_rules(generator, target.separator, target.forbidden)
        return generator

    def parts_on_a_cpu(self, sample: dict[str, Any]) -> list[dict[str, Any]]:
        """The trainer sums their gradients. A stand-in for a batch is empty."""
        is_split = sample and self._student.kind.is_complete
        return in_parts(sample, _PIECES_AT_ONCE) if is_split else [sample]

    def train_step(
        self, sample: dict[str, Any], model: Any, criterion: Any, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, int, dict[str, Any]]:
        sample = _packed(sample, criterion)
        loss, sample_size, logs = super().train_step(sample, model, criterion, *args, **kwargs)
        if kwargs.get("ignore_grad"):  # a stand-in for a batch that only other processes have
            return loss, 0, {name: 0 * value for name, value in logs.items()}
        return loss, sample_size, logs

    def valid_step(
        self, sample: dict[str, Any], model: Any, criterion: Any
    ) -> tuple[Tensor, int, dict[str, Any]]:
        loss, sample_size, logs = super().valid_step(_packed(sample, criterion), model, criterion)
        if not loss.isfinite():
            raise FloatingPointError("the validation loss is not finite")
        if self.cfg.eval_rouge:
            target, beam = self._codec("summary"), self.cfg.eval_rouge_beam
            logs |= rouge_sums(self._student, target, sample, beam)
        return loss, sample_size, logs

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        log_rouge(logging_outputs)

    def state_dict(self) -> dict[str, Any]:
        translates = isinstance(self._student.auxiliary, TeacherStudentModel)
        translator = list(map(self._codec, TEACHER_ROLES)) if translates else []
        return task_state(self._codec("document"), self._codec("summary"), translator)

    def get_checkpoint_dict(self) -> dict[str, Any]:
        return {type(self).__name__: loop.patience_state()}

    def set_checkpoint_dict(self, state: dict[str, Any]) -> None:
        loop.restore_patience(state)

    def _load_plugin(self) -> None:
        """A spawned worker has not seen the command line."""
        if self.cfg.plugin:
            load_plugin(Path(self.cfg.plugin))

    def _codec(self, role: str) -> Codec:
        parts = self._has_two_parts if role == "summary" else False
        if self._codecs[role].has_two_parts != parts:
            self._codecs[role] = replace(self._codecs[role], has_two_parts=parts)
        return self._codecs[role]

    def _use_streams(self, roles: Sequence[str], network: Any = None) -> None:
        for index, role in enumerate(roles):
            codec = self.folder.codec(role)
            limit = getattr(self.cfg, POSITIONS[index]) or codec.max_length
            most = network.max_positions()[index] if network else limit
            self._codecs[role] = codec.with_limit(min(limit, most))
        if isinstance(network, TeacherStudentModel):
            self._marks[roles[1]] = network.kind.language_mark(self._codecs[roles[1]].lang)

    def _teacher(self, name: str) -> TrainedModel | None:
        """A name is that of --teacher, or "@" and a path."""
        path = self.cfg.teacher if name == TEACHER else name.removeprefix("@")
        if path and name not in self._teachers:
            model = open_model(Path(path), self.folder.codec("teacher_summary").lang)
            model.require_one_language("a teacher")
            if name != TEACHER:
                self.folder = self.folder.with_teacher(name, [c.lang for c in model.codecs or ()])
            model.check_data(self.folder, roles_of(name))
            self._teachers[name] = model
        return self._teachers.get(name)

    def _new_student(self, args: Namespace) -> TeacherStudentModel:
        self._load_plugin()
        teacher, start = self._teacher(TEACHER), first_weights.starting_point(self.cfg)
        if start:
            start.check_data(self.folder, STUDENT_ROLES)
        backbone = open_backbone(self.cfg.backbone) if self.cfg.backbone else None
        first_weights.choose_network(args, self.cfg, self.folder, start or teacher, backbone)
        limits = zip(POSITIONS, self.max_positions(), strict=True)
        set_defaults(args, {name: max(limit, STOCK_MAX_LENGTH) for name, limit in limits})

        student: TeacherStudentModel = super().build_model(args)
        parent = None if self.cfg.start_from == SCRATCH else teacher
        first_weights.give_first_weights(student, self.folder, start, parent, backbone)
        if self.cfg.lora_rank is not None:
            check_range("--lora-rank", self.cfg.lora_rank, 1)
            student.kind.add_adapters(student, self.cfg.lora_rank)
        self._is_new = True
        self._wrote = {*start.codecs[1].all_languages} if start and start.codecs else set()
        return student

    def _prepare_student(self) -> None:
        """A checkpoint that is then restored overwrites what this sets."""
        student, subset = self._student, self.cfg.train_subset
        for decoder, roles in (
            (student.decoder, STUDENT_ROLES),
            (student.auxiliary, TEACHER_ROLES),
        ):
            if decoder is not None:
                text = TrainingText(self.folder, subset, roles, self.cfg.dataset_impl)
                remembers = self._wrote == {*self.folder.codec(roles[1]).all_languages}
                student.kind.adapt(decoder, text, remembers)
        for network in student.with_teachers if self.cfg.state_cache else ():
            network.kind.keep_states(network, Path(str(self.cfg.state_cache)))

    def _provide_for(self, terms: Sequence[LossTerm], criterion: str) -> None:
        """The teachers, streams and links that they need."""
        check_range("--teacher-cache-gb", self.cfg.teacher_cache_gb, 0)
        student, names = self._student, {term.teacher for term in terms if term.needs_teacher}
        for term in terms:
            teacher = self._teacher(term.teacher) if term.needs_teacher else None
            if term.needs_teacher and not teacher:
                raise UserError(f"--criterion {criterion} needs --teacher MODEL.")
            if term.compares_positions:
                self._require_same_summaries(term)
            term.prepare(student, teacher, self.folder)
            if teacher and term.teacher not in student.teachers:
                network = teacher.build(*(self.folder.codec(r).dictionary for r in term.roles))
                cache_bytes = self.cfg.teacher_cache_gb * 2**30 / len(names)
                student.attach_teacher(network, cache_bytes, term.teacher)
                self._use_streams(term.roles, network)
            elif term.adds_network and term.roles[0] not in self._codecs:
                self._use_streams(term.roles, student)
            if term.links:
                self._links[term.teacher] = term.links
        alike = ["summary", *(term.roles[1] for term in terms if term.compares_positions)]
        shortest = min(self._codecs[role].max_length for role in alike)
        self._codecs |= {role: self._codecs[role].with_limit(shortest) for role in alike}
        self._teachers.clear()  # each network has its own copy of the weights

    def _require_same_summaries(self, term: LossTerm) -> None:
        ours, theirs = (self.folder.roles[role] for role in ("summary", term.roles[1]))
        if ours != theirs:
            raise UserError(
                f"In {self.folder.path} the teacher writes {theirs} and the student {ours}, but "
                f"teaching {term.name} needs the same summaries for both. Make the data with "
                "fairseq-cls backtranslate."
            )


def _packed(sample: dict[str, Any], criterion: Any) -> dict[str, Any]:
    """fairseq's cross-entropy needs no logits of padding or rare pieces. Ours ask themselves."""
    if type(criterion) is LabelSmoothedCrossEntropyCriterion and not criterion.ignore_prefix_size:
        return {**sample, "net_input": {**sample["net_input"], "packed": True, "sampled": True}}
    return sample
