"""How many texts a limit cuts, and by how much."""

from dataclasses import dataclass


@dataclass
class Truncation:
    limit: int
    """In pieces. As in every length here, the end mark counts."""
    texts: int = 0
    cut: int = 0
    longest: int = 0
    _before: int = 0
    _lost: int = 0

    def add(self, length: int, kept: int | None = None) -> None:
        """`kept` is for a text that is cut in another way than at the limit."""
        lost = length - (min(length, self.limit) if kept is None else kept)
        self.texts += 1
        if lost:
            self.cut, self.longest = self.cut + 1, max(self.longest, length)
            self._before, self._lost = self._before + length, self._lost + lost

    def describe(self, texts: str) -> str:
        """`texts` is what they are called."""
        return (
            f"{self.cut:,} of {self.texts:,} {texts} are truncated to {self.limit} pieces. They "
            f"lose {self._lost:,} of their {self._before:,} ({self._lost / self._before:.0%}), "
            f"and the longest has {self.longest:,}."
        )
