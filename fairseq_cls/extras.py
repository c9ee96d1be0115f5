"""Libraries that only some users install."""

import importlib
import shlex
import sys
from typing import Any

from fairseq_cls.errors import UserError

# Named one by one, so that the command works wherever this package was installed from.
REQUIREMENTS = {
    "fast": ["ctranslate2>=4.6,<5"],
    "parquet": ["pyarrow>=15"],
    "pretrained": ["langcodes[data]>=3.4", "protobuf>=4", "transformers>=5.25,<6"],
    "wordpiece": ["tokenizers>=0.20,<1"],
}


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        command = shlex.join([sys.executable, "-m", "pip", "install", *REQUIREMENTS[extra]])
        raise UserError(f'{purpose} needs the extra "{extra}". Run: {command}') from None
