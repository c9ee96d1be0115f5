"""Imported by the server that fairseq's commands are forked from, and by nothing else."""

import gc
import importlib
import signal
from collections.abc import Callable
from typing import Any

from fairseq_cls.stopping import SIGNALS

# A scheduler or a terminal signals every process. The server has to outlive a child that is saving.
for _number in (*SIGNALS, signal.SIGINT):
    signal.signal(_number, signal.SIG_IGN)

gc.disable()
torch: Any = importlib.import_module("torch")
_is_importing = True


def _once_forked(ask: Callable[[], Any], until_then: object) -> Callable[[], Any]:
    return lambda: until_then if _is_importing else ask()


# fairseq counts the GPUs as it is imported. That can start CUDA, which then fails after a fork.
torch.cuda.device_count = _once_forked(torch.cuda.device_count, 0)
torch.cuda.is_available = _once_forked(torch.cuda.is_available, False)

importlib.import_module("fairseq_cls.tasks.command_line").warm_up()
importlib.import_module("fairseq_cli.train")
importlib.import_module("torch._dynamo")  # optimizers import it on first use, which takes seconds
_is_importing = False
gc.freeze()  # or each child would search, and so copy, all of these objects
gc.enable()
