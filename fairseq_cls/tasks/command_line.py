"""Working defaults and short errors for fairseq's own commands, when they use our task."""

import functools
import io
import itertools
import logging
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import redirect_stderr
from pathlib import Path
from types import TracebackType
from typing import Any

import torch
from fairseq import options
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

from fairseq_cls.criterions.teaching import SummingCriterion
from fairseq_cls.data.folder import DATA_FOLDER, DataFolder, has_split
from fairseq_cls.errors import UserError
from fairseq_cls.models.teacher_student import MODEL_NAME
from fairseq_cls.optim.two_rates import OPTIMIZER_NAME
from fairseq_cls.plugins import PLUGIN_PREFIX, load_plugin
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


def install() -> None:
    options.parse_args_and_arch = _with_our_defaults(options.parse_args_and_arch)
    sys.excepthook = functools.partial(_show_exception, sys.excepthook)


def training_flag_error(arguments: list[str]) -> str | None:
    """What fairseq-train would say against this command line, if anything."""
    try:
        with redirect_stderr(io.StringIO()) as said:
            options.parse_args_and_arch(options.get_training_parser(), arguments)
    except SystemExit:
        return said.getvalue().rpartition("error: ")[2].strip()
    return None


def warm_up() -> None:
    """Hydra builds its parser as it goes, which takes most of the first command line's time."""
    arguments = ["data", "--task", TASK_NAME, "--max-update", "1"]
    with warnings.catch_warnings(action="ignore"):
        convert_namespace_to_omegaconf(
            options.parse_args_and_arch(options.get_training_parser(), arguments)
        )


def is_from_plugin(arguments: list[str]) -> bool:
    """Whether this command line's criterion is one that a plugin registered."""
    return bool(_criterion(arguments).__module__.startswith(PLUGIN_PREFIX))


def _show_exception(
    otherwise: Callable[..., Any],
    kind: type[BaseException],
    error: BaseException,
    traceback: TracebackType | None,
) -> None:
    if isinstance(error, UserError):
        print(f"error: {error}", file=sys.stderr)
    else:
        otherwise(kind, error, traceback)


def _with_our_defaults(parse: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(parse)
    def parse_args_and_arch(
        parser: ArgumentParser,
        input_args: list[str] | None = None,
        parse_known: bool = False,
        suppress_defaults: bool = False,
        modify_parser: Callable[[ArgumentParser], None] | None = None,
    ) -> Any:
        trains = parser.get_default("max_update") is not None
        generates = parser.get_default("beam") is not None
        if suppress_defaults or not _is_ours(input_args, generates):
            return parse(parser, input_args, parse_known, suppress_defaults, modify_parser)

        def set_our_defaults(parser: ArgumentParser) -> None:
            parser.set_defaults(task=TASK_NAME)
            if trains:
                parser.set_defaults(**_TRAINING_DEFAULTS)
            if generates:
                parser.set_defaults(gen_subset=None, max_len_b=None)
            if modify_parser is not None:
                modify_parser(parser)

        parsed = parse(parser, input_args, parse_known, False, set_our_defaults)
        args = parsed[0] if parse_known else parsed
        if args.bf16 and "--tpu" not in (input_args or sys.argv):
            args.tpu = False  # fairseq takes --bf16 to mean a TPU
        if trains:
            _complete_training(args)
        if generates:
            _complete_generation(args)
        return parsed

    return parse_args_and_arch


def loss_revision(arguments: list[str]) -> int:
    """That of this command line's criterion, and one more for --amp's corrected step."""
    return int(getattr(_criterion(arguments), "revision", 0)) + ("--amp" in arguments)


def _criterion(arguments: list[str]) -> Any:
    return CRITERION_REGISTRY.get(dict(itertools.pairwise(arguments)).get("--criterion"), object)


def _is_ours(input_args: list[str] | None, generates: bool) -> bool:
    peek = ArgumentParser(add_help=False, allow_abbrev=False)
    peek.add_argument("--criterion", nargs="?")
    peek.add_argument("--task", nargs="?")
    peek.add_argument("--plugin", nargs="?")
    asked, rest = peek.parse_known_args(input_args)
    if asked.plugin:
        load_plugin(Path(asked.plugin))
    if issubclass(CRITERION_REGISTRY.get(asked.criterion, object), SummingCriterion):
        if asked.task not in (None, TASK_NAME):
            raise UserError(
                f"--criterion {asked.criterion} needs --task {TASK_NAME}, or no --task."
            )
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
