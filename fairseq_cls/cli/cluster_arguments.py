"""The arguments of run that say where it trains."""

import logging
import os
import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from fairseq_cls.cli.arguments import COUNT, REPEATED, whole_number
from fairseq_cls.errors import UserError
from fairseq_cls.runs.machine import Machine
from fairseq_cls.runs.slurm import Submission, seconds_of

logger = logging.getLogger(__name__)

_NEED_SLURM = ("partition", "account", "time", "sbatch", "preamble")


def add_cluster_arguments(parser: ArgumentParser) -> None:
    about = (
        "By default: one process, on a GPU if there is one, multiplying in bf16 if that is faster."
    )
    group = parser.add_argument_group("hardware", about)
    add = group.add_mutually_exclusive_group().add_argument
    add("--fp16", dest="precision", action="store_const", const="fp16", help="half precision")
    add("--amp", dest="precision", action="store_const", const="amp", help="mixed precision")
    add("--bf16", dest="precision", action="store_const", const="bf16", help="bf16 weights")
    add("--fp32", dest="precision", action="store_const", const="fp32", help="full precision")
    add = group.add_argument
    add("--gpus", type=whole_number(0), metavar="N", help="on each node; each gets a process")
    add("--nodes", **COUNT, default=1, help="of a SLURM job")
    add("--processes", **COUNT, help="in all (default: GPUs times nodes)")

    add = parser.add_argument_group("SLURM").add_argument
    add("--slurm", action="store_true", help="submit the run; a sweep becomes a job array")
    add("--partition", metavar="NAME")
    add("--account", metavar="NAME")
    add("--time", type=_time_limit, metavar="LIMIT", help="just before it, a job requeues itself")
    add(
        "--sbatch",
        type=shlex.split,
        action="extend",
        default=[],
        metavar="FLAG",
        help="any other flag of sbatch, as in --sbatch=--mem=64G",
    )
    add("--preamble", **REPEATED, metavar="LINE", help="starts each job, as in 'module load cuda'")
    add("--download", action="store_true", help="only download the models that a job will need")
    add("--only", type=_part, metavar="PART", help="in a job: all, shared, or a combination N")


def processes_from(args: Namespace) -> int:
    processes: int = args.processes or (args.gpus or 1) * args.nodes
    if processes % args.nodes:
        raise UserError(
            f"--processes {processes} cannot be split evenly over --nodes {args.nodes}."
        )
    if args.gpus and processes > args.gpus * args.nodes:
        raise UserError(f"--processes {processes} need a GPU each. Raise --gpus, or lower that.")
    return processes


def machine_from(args: Namespace) -> Machine:
    """The one that the run folder was planned for, or else the one that will train."""
    from fairseq_cls.hardware.precision import has_fast_bf16
    from fairseq_cls.inference.device import choose_device, threads_to_share

    has_gpu = bool(args.gpus) or choose_device().type != "cpu"
    is_ours_to_choose = not (has_gpu or args.slurm or args.precision)  # a job's CPU is unknown
    has_bf16 = is_ours_to_choose and has_fast_bf16(choose_device())
    return Machine.of(args.out) or Machine(has_gpu, threads_to_share(), has_bf16)


def check_hardware(args: Namespace, *, trains: bool) -> None:
    """With nothing left to train, as on a login node, the flags only say which steps to reuse."""
    from fairseq_cls.inference.device import describe_device, require_gpus

    if trains and args.gpus:
        require_gpus(processes_from(args) // args.nodes, f"--gpus {args.gpus} asks for GPUs")
    elif trains and args.precision not in (None, "fp32") and os.environ.get("SLURM_JOB_GPUS"):
        require_gpus(1, f"This job holds GPUs for --{args.precision}")
    logger.info("This runs on %s.", describe_device())


def submission_from(args: Namespace) -> Submission | None:
    """None unless this command is to submit. A job runs the same one, with --only."""
    if not args.slurm and (given := [name for name in _NEED_SLURM if getattr(args, name)]):
        raise UserError(f"--{given[0]} is for a job. Add --slurm to submit one.")
    if not args.slurm or args.only:
        return None
    return Submission(
        args.argv,
        args.out,
        args.partition,
        args.account,
        args.time,
        args.nodes,
        args.gpus or 0,
        processes_from(args),
        args.sbatch,
        args.preamble,
    )


def _time_limit(text: str) -> str:
    if seconds_of(text) is None:
        raise ArgumentTypeError(f"{text!r} is not a time limit such as 90, 12:00:00 or 2-00:00:00")
    return text


def _part(text: str) -> str:
    if text not in ("all", "shared") and not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not all, shared or a number")
    return text
