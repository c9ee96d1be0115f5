"""Working defaults for fairseq's own commands, when they use our task."""

import io
import logging
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import torch
from fairseq import options
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.models import ARCH_CONFIG_REGISTRY

from fairseq_cls.criterions import TeachingCriterion
from fairseq_cls.criterions.sum_of_terms import parse_term
from fairseq_cls.data.folder import DATA_FOLDER, DataFolder, has_split
from fairseq_cls.errors import UserError
from fairseq_cls.models.teacher_student import MODEL_NAME
from fairseq_cls.optim.two_rates import OPTIMIZER_NAME
from fairseq_cls.patches.command_line import Defaults
from fairseq_cls.plugins import load_plugin
from fairseq_cls.store.checkpoint import is_transformer
from fairseq_cls.tasks.summarization import TASK_NAME
from fairseq_cls.tasks.validation import ROUGE_METRICS

logger = logging.getLogger(__name__)

_TRAINING_DEFAULTS = {
    "arch": MODEL_NAME,
    "optimizer": OPTIMIZER_NAME,
    "adam_betas": "(0.9, 0.98)",
    "lr": [5e-4],
    "lr_scheduler": "inverse_sqrt",
    "warmup_updates": 200,
    "clip_norm": 1.0,
    "keep_last_epochs": 1,
    "ddp_backend": "legacy_ddp",  # the one that also runs on CPUs
    "load_checkpoint_on_all_dp_ranks": True,  # torch refuses to unpickle a broadcast one
}
_DEFAULT_MAX_TOKENS = 4096
_DEFAULT_STOP = {"max_epoch": 30, "patience": 5}


def choose_defaults(parser: ArgumentParser, input_args: list[str] | None) -> Defaults | None:
    generates = parser.get_default("beam") is not None
    if not _is_ours(input_args, generates):
        return None
    if parser.get_default("max_update") is not None:
        return Defaults({"task": TASK_NAME, **_TRAINING_DEFAULTS}, _complete_training)
    if generates:
        unset = dict.fromkeys(["gen_subset", "max_len_b"])
        return Defaults({"task": TASK_NAME, **unset}, _complete_generation)
    return Defaults({"task": TASK_NAME}, lambda args: None)


def training_flag_error(arguments: list[str]) -> str | None:
    """What fairseq-train would say against this command line, if anything."""
    try:
        with redirect_stderr(io.StringIO()) as said:
            options.parse_args_and_arch(options.get_training_parser(), arguments)
    except SystemExit:
        return said.getvalue().rpartition("error: ")[2].strip()
    return None


def code_behind(flags: Mapping[str, Sequence[str]], terms: Sequence[str]) -> set[Any]:
    """The criterion, the terms and the architecture of a command line."""
    return {
        *(CRITERION_REGISTRY[name] for name in flags.get("criterion", ())[1:]),
        *(type(parse_term(text)) for text in (*terms, *flags.get("terms", ())[1:])),
        *(ARCH_CONFIG_REGISTRY[name] for name in flags.get("arch", ())[1:]),
    }


def warm_up() -> None:
    """Hydra builds its parser as it goes, which takes most of the first command line's time."""
    arguments = ["data", "--task", TASK_NAME, "--max-update", "1"]
    with warnings.catch_warnings(action="ignore"):
        convert_namespace_to_omegaconf(
            options.parse_args_and_arch(options.get_training_parser(), arguments)
        )


def _is_ours(input_args: list[str] | None, generates: bool) -> bool:
    peek = ArgumentParser(add_help=False, allow_abbrev=False)
    peek.add_argument("--criterion", nargs="?")
    peek.add_argument("--task", nargs="?")
    peek.add_argument("--plugin", nargs="?")
    asked, rest = peek.parse_known_args(input_args)
    if asked.plugin:
        load_plugin(Path(asked.plugin))
    if issubclass(CRITERION_REGISTRY.get(asked.criterion, object), TeachingCriterion):
        if asked.task not in (None, TASK_NAME):
            raise UserError(f"--criterion {asked.criterion} needs --task {TASK_NAME}, or none.")
        return True
    if asked.task is None and generates:
        # On our data the stock task would guess the pair of streams, and drop the last rows.
        return any(DATA_FOLDER.is_in(Path(word)) for word in rest)
    return bool(asked.task == TASK_NAME)


def _complete_training(args: Namespace) -> None:
    if not is_transformer(args.arch):
        raise UserError(f"--arch {args.arch} is not a Transformer. Try --arch {MODEL_NAME}_base.")
    if not args.arch.startswith(MODEL_NAME):
        args.arch = MODEL_NAME  # the stock architecture has already set its sizes
    if args.max_tokens is None and args.batch_size is None:
        args.max_tokens = _DEFAULT_MAX_TOKENS
        args.max_tokens_valid = args.max_tokens_valid or _DEFAULT_MAX_TOKENS
    if not (args.max_update or args.max_epoch or args.stop_time_hours or args.patience > 0):
        vars(args).update(_DEFAULT_STOP)
        logger.info("No stopping rule was given, so these apply: %s", _DEFAULT_STOP)
    if args.cpu or not torch.cuda.is_available():
        args.distributed_backend = "gloo"
    elif args.distributed_no_spawn and args.device_id >= (gpus := torch.cuda.device_count()):
        raise UserError(f"This machine has only {gpus} GPUs. Lower --gpus or --processes.")
    if args.best_checkpoint_metric in ROUGE_METRICS:
        args.eval_rouge = args.maximize_best_checkpoint_metric = True


def _complete_generation(args: Namespace) -> None:
    path = Path(args.data)
    if args.gen_subset is None:
        args.gen_subset = "test" if has_split(path, "test") else "valid"
    if args.max_len_b is None:
        args.max_len_b = 200  # fairseq's own, which would cut long summaries short
        if DATA_FOLDER.is_in(path):
            folder = DataFolder.open(path, args.source_lang, args.target_lang)
            args.max_len_b = max(folder.codec("summary").max_length - 1, args.min_len)
