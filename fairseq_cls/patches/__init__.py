"""Every change to fairseq. `install` makes them all, and each has a test in tests/patches.

Importing fairseq sets the whole program's logging to DEBUG, unless a handler is in place. So each
package that needs fairseq imports this one first.
"""

import importlib
import logging
import warnings

# Its decoder's masks draw this from torch, which still reads them rightly.
warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask and attn_mask")
warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
logging.root.addHandler(_placeholder := logging.NullHandler())
try:
    importlib.import_module("fairseq")
finally:
    logging.root.removeHandler(_placeholder)

from fairseq_cls.patches import command_line, saving, trainer  # noqa: E402


def install(task: type, defaults: command_line.ChooseDefaults) -> None:
    """Other tasks keep fairseq's own trainer and defaults."""
    saving.allow_stored_arguments()
    trainer.install(task)
    command_line.install(defaults)
