"""How long a network takes, from its shape alone. No clock is read, so a plan can be repeated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from fairseq_cls.runs.machine import Machine

# Multiplications and additions a second. A core's were fitted on an AMD EPYC with AVX2.
_CORE, _GPU = 50e9, 20e12
_BF16 = 2.5  # its gain in training. It was 3 to 5 on an EPYC with full-width AVX-512
_SECOND_THREAD = 0.7  # the exponent of the gain from more threads
_MOST_THREADS = 8
_UPDATE_SECONDS = 0.07
_LONG_SUMMARY = 100
_ATTENTION = 400_000  # parameters that are as slow as a decoder's attention to one piece


class Lengths(NamedTuple):
    """The mean pieces of a row."""

    read: float
    written: float


@dataclass(frozen=True)
class Pace:
    """The parameters that each piece meets."""

    machine: Machine
    frozen: float
    encoder: float
    decoder: float

    @classmethod
    def of(
        cls, machine: Machine, shape: Mapping[str, Any], outputs: int, frozen: int = 0
    ) -> "Pace":
        """`shape` has fairseq's names. The decoder chooses among `outputs` pieces."""

        def layer(stack: str, attentions: int) -> float:
            width = shape[f"{stack}_embed_dim"]
            inner = shape.get(f"{stack}_ffn_embed_dim", 4 * width)
            return float(width * (4 * attentions * width + 2 * inner))

        depth = shape.get("encoder_layers", shape["decoder_layers"])
        decoder = shape["decoder_layers"] * layer("decoder", 2)
        output = outputs * shape["encoder_embed_dim"]
        return cls(
            machine, frozen * layer("encoder", 1), depth * layer("encoder", 1), decoder + output
        )

    def freezing(self, rows: float, lengths: Lengths) -> float:
        """The seconds of the frozen layers for reading so many documents in a training."""
        return rows * 2 * self.frozen * lengths.read / self._rate / self._gain

    def training(self, updates: float, rows: float, lengths: Lengths) -> float:
        """The frozen layers aside."""
        work = (self.encoder + _ATTENTION / 3) * lengths.read + self.decoder * lengths.written
        return (updates * _UPDATE_SECONDS + rows * 6 * work / self._rate) / self._gain

    def writing(self, rows: float, lengths: Lengths, beam: int) -> float:
        """With few rows at a time, a search is a third as efficient, and less as it goes on."""
        step = 3 * beam * self.decoder * (1 + lengths.written / _LONG_SUMMARY)
        work = (self.frozen + self.encoder) * lengths.read + step * lengths.written
        return rows * 2 * work / self._rate

    @property
    def _gain(self) -> float:
        return _BF16 if self.machine.has_bf16 else 1

    @property
    def _rate(self) -> float:
        threads = min(self.machine.threads, _MOST_THREADS)
        return _GPU if self.machine.has_gpu else float(_CORE * threads**_SECOND_THREAD)
