"""Where a trained model runs, and batches that fit there."""

import gc
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

import torch

from fairseq_cls.errors import UserError, is_out_of_memory

_MOST_WORKERS = 4  # more would wait for Python's lock
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def choose_device(name: str | None = None) -> torch.device:
    """By default a GPU, if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    gpus = [f"cuda:{index}" for index in range(_count_gpus())]
    known = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if name not in known:
        raise UserError(f"The device {name} is not here. Choose from {', '.join(known)}.")
    return torch.device(name)


def threads_to_share() -> int:
    """Between steps that run side by side. A GPU takes one at a time."""
    return torch.get_num_threads() if choose_device().type == "cpu" else 1


def describe_device() -> str:
    if choose_device().type == "cpu":
        return "the CPU"
    return f"a GPU: {torch.cuda.get_device_name(0)}"


def require_gpus(count: int, asked: str) -> None:
    """`asked` says what asks for them."""
    if (found := _count_gpus()) >= count:
        return
    if found:
        raise UserError(f"{asked}, and this machine has {found}. Lower --gpus.")
    if not (torch.version.cuda or torch.version.hip):
        cause = "is built for CPUs alone. Install another: TORCH_BUILD=cu126 scripts/setup.sh"
    else:
        cause = "finds none. Check nvidia-smi: cu130 needs driver 580, and cu126 an older one."
    raise UserError(f"{asked}, and torch {torch.__version__} {cause}")


def _count_gpus() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def release_memory() -> None:
    """Free the GPU's memory for another process. torch keeps what earlier models have used."""
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


def in_batches(
    work: Callable[[Sequence[_Item]], list[_Result]],
    items: Sequence[_Item],
    sizes: Sequence[int],
    budget: float = math.inf,
    most_items: float = math.inf,
    workers: int = 1,
) -> list[_Result]:
    """`work` on batches of like sizes that hold at most `budget`. Results keep the items' order.

    Several `workers` are threads, so they only speed up work that lets go of Python's lock.
    """
    order = sorted(range(len(items)), key=lambda index: -sizes[index])
    batches, start, share = [], 0, math.ceil(len(order) / workers)
    while start < len(order):
        fitting = min(budget / max(sizes[order[start]], 1), most_items, share)
        batches.append([items[index] for index in order[start : start + max(int(fitting), 1)]])
        start += len(batches[-1])
    failed = threading.Event()

    def unless_failed(batch: Sequence[_Item]) -> list[_Result]:
        try:
            return [] if failed.is_set() else within_memory(work, batch)
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(workers) as pool:
        outputs = list((pool.map if workers > 1 else map)(unless_failed, batches))
        results = dict(zip(order, chain.from_iterable(outputs), strict=True))
    return [results[index] for index in range(len(items))]


def one_thread_each(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """For work whose tensors are too small to share between threads."""
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(min(threads, _MOST_WORKERS), "", torch.set_num_threads, (1,))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def within_memory(
    work: Callable[[Sequence[_Item]], list[_Result]], batch: Sequence[_Item]
) -> list[_Result]:
    """`work` on the batch, or on its halves if that runs out of memory."""
    try:
        return work(batch)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    if len(batch) == 1:
        raise UserError(
            "Out of memory on a single text. Lower --beam or --max-source-length; in "
            "fairseq-cls run, --translation-beam or --set decoding.beam."
        )
    middle = len(batch) // 2
    return within_memory(work, batch[:middle]) + within_memory(work, batch[middle:])
