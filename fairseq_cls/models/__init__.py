"""Networks: the model that is registered with fairseq, and its kinds."""

import fairseq_cls.patches  # noqa: F401
