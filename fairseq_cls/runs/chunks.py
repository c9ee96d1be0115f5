"""Long work on many rows, which carries on where it was stopped."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from fairseq_cls.files.lines import batched, join_lines

logger = logging.getLogger(__name__)

CHUNK = 1000
_Item = TypeVar("_Item")


def write_in_chunks(
    path: Path,
    items: Iterable[_Item],
    count: int,
    work: Callable[[Sequence[_Item]], Sequence[Any]],
    title: str,
) -> None:
    """Write one line of JSON for each of the `count` items.

    Only whole chunks of an earlier attempt are kept, so the batches, and with them the results,
    are those of an undisturbed one.
    """
    with path.open("a+b") as stream:
        stream.seek(0)
        sizes = [len(line) for line in takewhile(lambda line: line.endswith(b"\n"), stream)]
        done = len(sizes) if len(sizes) == count else len(sizes) - len(sizes) % CHUNK
        stream.truncate(sum(islice(sizes, done)))
        if done:
            logger.info("  %s: %s of %s were done before", title, f"{done:,}", f"{count:,}")
        bar = tqdm(total=count, initial=done, desc=title, unit="doc", leave=False, disable=None)
        with bar:
            for chunk in batched(islice(items, done, None), CHUNK):
                lines = [json.dumps(result, ensure_ascii=False) for result in work(chunk)]
                stream.write(join_lines(lines).encode())
                stream.flush()
                bar.update(len(lines))


def read_chunks(path: Path) -> Iterator[Any]:
    with path.open("rb") as stream:
        yield from map(json.loads, stream)
