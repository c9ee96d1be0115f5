"""Using trained models: exporting them, and summarizing raw text."""

from fairseq_cls.compat import import_fairseq_quietly

import_fairseq_quietly()
