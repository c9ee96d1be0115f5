"""The real tokens of a padded batch as one list, so that no work is spent on padding."""

import math

from torch import Tensor

_MULTIPLE = 16  # oneDNN compiles a bf16 product for each new shape
_WORTH_COPYING = 0.9


class Packing:
    """Its rows can include padding. On a GPU they have all of it, since counting would wait."""

    def __init__(self, mask: Tensor) -> None:
        """`mask` is (B, T), and True on real tokens."""
        self.mask, self._rows = mask, None
        self.may_have_padding = not (mask.is_cpu and mask.all())
        if mask.is_cpu:
            count = _MULTIPLE * math.ceil(int(mask.sum()) / _MULTIPLE)
            if count < _WORTH_COPYING * mask.numel():
                self._rows = mask.flatten().argsort(descending=True, stable=True)[:count]

    def pack(self, padded: Tensor) -> Tensor:
        """From (B, T, ...) to (rows, ...)."""
        flat = padded.flatten(0, 1)
        return flat if self._rows is None else flat.index_select(0, self._rows)

    def unpack(self, packed: Tensor) -> Tensor:
        """Back to (B, T, ...), with zeros for what was left out."""
        if self._rows is not None:
            zeros = packed.new_zeros(self.mask.numel(), *packed.shape[1:])
            packed = zeros.index_copy_(0, self._rows, packed)
        return packed.view(*self.mask.shape, *packed.shape[1:])
