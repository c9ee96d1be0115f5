"""Where matrix products are faster in bf16."""

import os

import torch


def has_fast_bf16(device: torch.device) -> bool:
    """Elsewhere torch emulates it, which is slower than fp32."""
    if stated := os.environ.get("FAIRSEQ_CLS_BF16"):
        return stated != "0"
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported() and torch._C._has_mkldnn)
