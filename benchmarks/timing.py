"""Timing several candidates fairly on a noisy machine."""

import time
from collections.abc import Callable, Mapping
from statistics import median

import torch


def median_seconds(candidates: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """They take turns, so that a slow moment hits them alike. The first round only warms up."""
    seconds: dict[str, list[float]] = {name: [] for name in candidates}
    for _ in range(rounds + 1):
        for name, work in candidates.items():
            start = clock()
            work()
            seconds[name].append(clock() - start)
    return {name: median(each[1:]) for name, each in seconds.items()}


def clock() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()
