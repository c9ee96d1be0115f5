"""Data folders and batches, built on fairseq."""

from fairseq_cls.compat import import_fairseq_quietly

import_fairseq_quietly()
