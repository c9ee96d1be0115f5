"""Where a trained model runs, and batches that fit there."""

import gc
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import TypeVar

import torch

from fairseq_cls.errors import UserError, is_out_of_memory

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def choose_device(name: str | None = None) -> torch.device:
    """By default a GPU, if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    known = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if name not in known:
        raise UserError(f"The device {name} is not here. Choose from {', '.join(known)}.")
    return torch.device(name)


def release_memory() -> None:
    """Of the GPU, for another process. torch keeps what earlier models have used."""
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
    with ThreadPoolExecutor(workers) as pool:
        outputs = (pool.map if workers > 1 else map)(partial(within_memory, work), batches)
        results = dict(zip(order, chain.from_iterable(outputs), strict=True))
    return [results[index] for index in range(len(items))]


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
