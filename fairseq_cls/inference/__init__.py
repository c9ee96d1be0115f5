"""Text in, text out: summarizers, translators and their decoders."""

import fairseq_cls.patches  # noqa: F401
