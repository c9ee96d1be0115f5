"""The plugin's entry point: importing this registers everything with fairseq.

fairseq does that for --user-dir, unless `fairseq_cls` was imported earlier. A program that
drives fairseq itself should therefore `import fairseq_cls.tasks`.
"""

from fairseq_cls import patches
from fairseq_cls.tasks.command_line import choose_defaults
from fairseq_cls.tasks.summarization import SummarizationTask

patches.install(SummarizationTask, choose_defaults)
