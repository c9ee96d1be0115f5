"""The plugin's entry point: importing this registers everything with fairseq.

fairseq does that for --user-dir, unless `fairseq_cls` was imported earlier. A program that
drives fairseq itself should therefore `import fairseq_cls.tasks`.
"""

from fairseq_cls.compat import (
    allow_checkpoint_arguments,
    import_fairseq_quietly,
    mend_mixed_precision,
)

import_fairseq_quietly()

from fairseq_cls.tasks import command_line  # noqa: E402

allow_checkpoint_arguments()
mend_mixed_precision()
command_line.install()
