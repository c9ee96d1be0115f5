"""The optimizer that is registered with fairseq."""

from fairseq_cls.compat import import_fairseq_quietly

import_fairseq_quietly()
