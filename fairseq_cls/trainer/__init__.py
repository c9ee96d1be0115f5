"""What fairseq's trainer lacks for runs that last days. It is installed for our task alone."""

from fairseq_cls.compat import import_fairseq_quietly

import_fairseq_quietly()
