"""files2rouge 2.1.0 without Perl: the same arguments, and the same output to the last digit."""

import getopt
import logging
import os
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fairseq_cls.errors import UserError, check_range
from fairseq_cls.files.lines import aligned
from fairseq_cls.files.outputs import check_output_file
from fairseq_cls.files.storage import write_text
from fairseq_cls.files.text import TextFile
from fairseq_cls.scoring import perl
from fairseq_cls.scoring.scorer import Scorer, Scores, label

logger = logging.getLogger(__name__)

_PERL_FLAGS = "ab:c:f:l:mn:p:r:t:x"
_ONLY_VALUES = {"-f": ("A", "B"), "-p": ("0.5", ".5"), "-t": ("0",)}  # all alike with one reference


class _Options(NamedTuple):
    scorer: Scorer
    rouge_l: bool
    confidence: int
    resamples: int


def run(
    summ_path: str | os.PathLike[str],
    ref_path: str | os.PathLike[str],
    rouge_args: str | None = None,
    verbose: bool = False,
    saveto: str | os.PathLike[str] | None = None,
    rouge_n: int = 2,
    no_rouge_l: bool = False,
    eos: str = ".",
    ignore_empty_reference: bool = False,
    ignore_empty_summary: bool = False,
    stemming: bool = True,
) -> None:
    """Print ROUGE. The summaries come first here, and second on the command line.

    Bad input raises a ValueError.
    """
    start, paths = time.monotonic(), {"reference": Path(ref_path), "summary": Path(summ_path)}
    if rouge_args is not None and (rouge_n != 2 or no_rouge_l):
        raise UserError("--args replaces -n and -nol. Put -n N or -x inside it.")
    flags = rouge_args or f"-c 95 -r 1000 -n {rouge_n} -a" + " -x" * no_rouge_l
    flags += " -m" * stemming
    options = _parse_perl_flags(flags)
    if saveto is not None:
        check_output_file(Path(saveto), "--saveto", paths.values())
    if verbose:
        logger.warning("ROUGE-1.5.5's flags: %s", flags)

    ignores = {"reference": ignore_empty_reference, "summary": ignore_empty_summary}
    pairs, ignored = _read_pairs(paths, ignores)
    print(f"Preparing documents... {ignored} line(s) ignored\nRunning ROUGE...")
    rows = []
    for index in _in_perls_order(list(pairs)):
        for path, line in zip(paths.values(), pairs[index], strict=True):
            options.scorer.check_length(line, f"{path}, line {index + 1}")
        reference, summary = (perl.split_sentences(line, eos) for line in pairs[index])
        rows.append(options.scorer.score_sentences(summary, [reference]))
    block = "".join(_score_lines(rows, options)) + "\n"
    print(block, end="")
    if saveto is not None:
        write_text(Path(saveto), block)
    print(f"Elapsed time: {time.monotonic() - start:.3f} seconds")


def _parse_perl_flags(flags: str) -> _Options:
    try:
        pairs, rest = getopt.getopt(shlex.split(flags), _PERL_FLAGS)
    except (getopt.GetoptError, ValueError) as error:
        raise UserError(
            f"--args: {error}. Of ROUGE-1.5.5's flags, these are supported: "
            f"{' '.join('-' + flag for flag in _PERL_FLAGS.replace(':', ''))}."
        ) from None
    if rest:
        raise UserError(f"--args: {rest[0]!r} is not a flag. Remove it.")
    given = dict(pairs)
    for flag, values in _ONLY_VALUES.items():
        if given.get(flag, values[0]) not in values:
            raise UserError(
                f"--args: {flag} {given[flag]} is not supported. Use {flag} {values[0]}."
            )

    def number(flag: str, default: int) -> int:
        if not (text := given.get(flag, str(default))).isdecimal():
            raise UserError(f"{flag} is {text!r}. Give a whole number.")
        return int(text)

    if "-b" in given and "-l" in given:
        raise UserError("--args: -b and -l are two limits on length. Give one.")
    scorer = Scorer("en", "perl", stem="-m" in given, max_n=number("-n", 0))
    scorer = replace(scorer, max_bytes=number("-b", 0), max_words=number("-l", 0))
    options = _Options(scorer, "-x" not in given, number("-c", 95), number("-r", 1000))
    check_range("-c", options.confidence, 0, 100)
    check_range("-r", options.resamples, 1)
    return options


def _read_pairs(
    paths: dict[str, Path], ignores: dict[str, bool]
) -> tuple[dict[int, tuple[str, ...]], int]:
    """The reference and summary of each line that is kept, and the number that are not."""
    files = []
    for path in paths.values():
        # As in the original, a lone carriage return ends a line.
        lines = TextFile(path, None, flag=False).lines(newline="")
        files.append((path, [line.rstrip("\r\n") for line in lines if line]))
    rows, pairs = list(aligned(files)), {}
    for index, row in enumerate(rows):
        empty = [role for role, line in zip(paths, row, strict=True) if not line.strip()]
        if not empty:
            pairs[index] = row
        elif not ignores[empty[0]]:
            raise UserError(
                f"{paths[empty[0]]}: empty {empty[0]} at line {index + 1}. "
                f"Pass --ignore_empty_{empty[0]} to leave that pair out."
            )
    if not pairs:
        raise UserError(f"{paths['summary']} has nothing to score. Give one summary a line.")
    for path, texts in zip(paths.values(), zip(*pairs.values(), strict=True), strict=True):
        perl.warn_of_discarded_text(texts, [index + 1 for index in pairs], path)
    return pairs, len(rows) - len(pairs)


def _in_perls_order(indices: Sequence[int]) -> list[int]:
    """The wrapper and then Perl each sort their examples' numbers as strings."""
    numbered = enumerate(sorted(indices, key=str), 1)
    return [index for _, index in sorted(numbered, key=lambda pair: str(pair[0]))]


def _score_lines(rows: Sequence[Scores], options: _Options) -> Iterator[str]:
    metrics = [metric for metric in rows[0] if metric != "rougeL" or options.rouge_l]
    values = np.array([[row[metric] for metric in metrics] for row in rows]).reshape(len(rows), -1)
    means = np.sort(_resampled_means(values, options.resamples), axis=0)
    averages = means.cumsum(axis=0)[-1] / options.resamples  # sum() would add in another order

    tail = options.resamples * ((100 - options.confidence) / 2) / 100
    top = options.resamples - tail - 1
    padded = np.vstack([means, np.zeros_like(averages)])  # Perl reads 0 past the end
    low, high = (
        padded[i] + (padded[i + 1] - padded[i]) * (top - int(top)) for i in (int(tail), int(top))
    )
    for column, (metric, measure) in enumerate((m, measure) for m in metrics for measure in "RPF"):
        if measure == "R":
            yield "-" * 45 + "\n"
        yield (
            f"1 {label(metric)} Average_{measure}: {averages[column]:.5f} "
            f"({options.confidence}%-conf.int. {low[column]:.5f} - {high[column]:.5f})\n"
        )


def _resampled_means(values: np.ndarray, resamples: int) -> np.ndarray:
    """Perl's bootstrap: resample s draws from drand48 seeded with s. All advance together."""
    states = np.arange(resamples, dtype=np.uint64) * np.uint64(65536) + np.uint64(0x330E)
    sums = np.zeros((resamples, values.shape[1]))
    for _ in values:
        states = (states * np.uint64(0x5DEECE66D) + np.uint64(11)) & np.uint64(2**48 - 1)
        sums += values[(states / 2**48 * len(values)).astype(int)]
    return sums / len(values)
