"""Imported by the server that fairseq's commands are forked from, and by nothing else."""

import gc
import importlib
import os
import signal

from fairseq_cls.stopping import SIGNALS

# Otherwise, merely asking whether there is a GPU leaves CUDA unusable after a fork.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"

# A scheduler signals every process of a job. The server has to outlive a child that is saving.
for _number in SIGNALS:
    signal.signal(_number, signal.SIG_IGN)

importlib.import_module("fairseq_cls.tasks.command_line").warm_up()
importlib.import_module("fairseq_cli.train")
importlib.import_module("torch._dynamo")  # optimizers import it on first use, which takes seconds
gc.freeze()  # or each child would search, and so copy, all of these objects
