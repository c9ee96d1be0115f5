"""The model that is registered with fairseq, and trained models on disk."""

from fairseq_cls.compat import import_fairseq_quietly

import_fairseq_quietly()
