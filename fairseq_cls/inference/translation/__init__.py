"""Back-translation: translators, documents sentence by sentence, and their alignments."""

from fairseq_cls.compat import import_fairseq_quietly

import_fairseq_quietly()
