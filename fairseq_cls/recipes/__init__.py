"""Each method as a short list of stages, the presets, and a whole run."""

from fairseq_cls.recipes import combined, methods  # noqa: F401 - registers our own
from fairseq_cls.recipes.registry import recipe
from fairseq_cls.stages.objective import Term

__all__ = ["Term", "recipe"]
