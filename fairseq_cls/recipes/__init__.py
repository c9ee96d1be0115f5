"""Each method as a short list of steps, and the runner that carries them out."""

from fairseq_cls.recipes import methods  # noqa: F401 - registers our own
from fairseq_cls.recipes.registry import recipe

__all__ = ["recipe"]
