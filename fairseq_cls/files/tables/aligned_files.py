"""A table as one text file for each column."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fairseq_cls.errors import UserError
from fairseq_cls.files.lines import aligned, sound_lines
from fairseq_cls.files.tables.options import Reading
from fairseq_cls.files.tables.source import Record, Source, header_key, list_headers
from fairseq_cls.files.text import TextFile
from fairseq_cls.text.columns import Column


class AlignedFiles(Source):
    unit = "line"

    def __init__(self, path: Path, reading: Reading, wanted: Sequence[str]) -> None:
        """`path` is their folder or prefix. With none `wanted`, the usual columns are read."""
        files, example = column_files(path), (wanted or ["doc_zh"])[0]
        if not files:
            raise UserError(
                f"{path} is not a file, and there are no text files such as "
                f"{path / example if path.is_dir() else f'{path}.{example}'}. Check the path."
            )
        super().__init__(path, (header for header, _ in files))
        keys = set(map(header_key, wanted))
        usual = [each for each in files if Column(header_key(each[0])).kind]
        # With no wanted column its rows still count, so that line numbers hold.
        self._files = [each for each in files if header_key(each[0]) in keys] or usual
        if not self._files and wanted:
            raise UserError(
                f"{path} has no text file for {example}; it has {list_headers(self.headers)}. "
                "Give a table, or name the files to use with --column."
            )
        self._files, self._reading = self._files or files, reading

    def records(self) -> Iterator[Record]:
        headers, given = tuple(header for header, _ in self._files), self._reading.of
        sign, encoding = given(self.path).sign_of_garbling, given(self.path).encoding
        columns = [
            (file, sound_lines(TextFile(file, given(file).encoding or encoding), sign))
            for _, file in self._files
        ]
        return (Record(n, headers, cells) for n, cells in enumerate(aligned(columns), 1))


def table_files(*paths: Path | None) -> list[Path]:
    """The files that are read for these, of which some may be prefixes or folders."""
    given = list(filter(None, paths))
    return [*filter(Path.is_file, given), *(f for path in given for _, f in column_files(path))]


def column_files(path: Path) -> list[tuple[str, Path]]:
    """The files of a folder or prefix, each after the header that its name gives it."""
    if path.exists() and not path.is_dir():
        return []
    folder, prefix = (path, "") if path.is_dir() else (path.parent, f"{path.name}.")
    return [
        (file.name.removeprefix(prefix).removesuffix(".gz").removesuffix(".txt"), file)
        for file in sorted(folder.glob("*"))
        if file.name.startswith(prefix) and file.is_file()
    ]
