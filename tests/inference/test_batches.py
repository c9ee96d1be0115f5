import threading
import time

import pytest
import torch

from fairseq_cls import UserError
from fairseq_cls.inference.device import in_batches, within_memory


def test_a_batch_that_does_not_fit_is_halved_in_order():
    def work(batch):
        if sum(batch) > 9:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return [-item for item in batch]

    assert within_memory(work, [1, 9, 2, 3, 4]) == [-1, -9, -2, -3, -4]
    with pytest.raises(UserError, match="--beam"):
        within_memory(work, [1, 10])
    with pytest.raises(UserError, match="--max-source-length"):
        within_memory(lambda _: torch.empty(2**60, dtype=torch.uint8), [1])


def test_workers_share_even_a_short_list_and_keep_its_order():
    all_at_once = threading.Barrier(3, timeout=60)

    def work(batch):
        all_at_once.wait()
        return [-item for item in batch]

    items = [4, 1, 5, 2, 6, 3]
    assert in_batches(work, items, items, most_items=32, workers=3) == [-4, -1, -5, -2, -6, -3]
    assert in_batches(work, [], [], workers=3) == []


def test_after_a_failure_workers_leave_the_waiting_batches():
    begun, failed = [], threading.Event()

    def work(batch):
        begun.append(batch)
        if batch == [1]:
            failed.set()
            raise UserError("No.")
        failed.wait(60)
        time.sleep(0.2 * (batch == [0]))  # results come in order, so the failure waits behind this
        return batch

    with pytest.raises(UserError):
        in_batches(work, range(2000), [1] * 2000, most_items=1, workers=2)
    assert sorted(begun) == [[0], [1]]
