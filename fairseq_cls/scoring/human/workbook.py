"""One rater's sheet as an Excel workbook, in which all text stays text."""

import math
import operator
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from openpyxl import Workbook, load_workbook
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from fairseq_cls.errors import UserError, raise_if_exhausted

ITEM = "item"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_HEADER_ROW = 2
_LINE_POINTS = 15
_MOST_LINES = 27


def write_sheet(
    path: Path,
    instructions: str,
    rows: Sequence[Mapping[str, str]],
    choices: Mapping[str, Sequence[str]],
) -> None:
    """The rows' keys are the header. A column in `choices` gets a drop-down list."""
    workbook = Workbook()
    sheet = workbook.worksheets[0]
    sheet.title = "ratings"
    sheet.cell(1, 1, instructions)
    sheet.freeze_panes = f"B{_HEADER_ROW + 1}"
    for column, name in enumerate(rows[0], 1):
        letter, texts = get_column_letter(column), [row[name] for row in rows]
        sheet.cell(_HEADER_ROW, column, name).font = Font(name="Calibri", size=11, bold=True)
        for number, text in enumerate(texts, _HEADER_ROW + 1):
            cell = sheet.cell(number, column, _NOT_XML.sub("\ufffd", text) or None)
            cell.number_format = "@"  # an answer such as 007 or 3/4 is kept as it is typed
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            if text:
                cell.data_type = "s"  # also if it starts with "="
        if name in choices:
            menu = DataValidation(type="list", formula1=f'"{",".join(choices[name])}"')
            menu.add(f"{letter}{_HEADER_ROW + 1}:{letter}{_HEADER_ROW + len(rows)}")
            sheet.add_data_validation(menu)
    _fit_to_text(sheet, rows)
    workbook.save(path)


def _fit_to_text(sheet: Worksheet, rows: Sequence[Mapping[str, str]]) -> None:
    """Spreadsheets do not reliably size the rows of a file that another program wrote."""
    lengths = [[_display_length(text) for text in row.values()] for row in rows]
    widths = []
    for column, longest in enumerate(map(max, zip(*lengths, strict=True)), 1):
        # A row holds only so many lines, so a long document needs a wide column.
        widths.append(max(min(longest + 2, 70), min(longest / (_MOST_LINES - 3), 250), 16))
        sheet.column_dimensions[get_column_letter(column)].width = widths[-1]
    for number, row in enumerate(lengths, _HEADER_ROW + 1):
        lines = math.ceil(1.1 * max(map(operator.truediv, row, widths))) + 1
        sheet.row_dimensions[number].height = _LINE_POINTS * min(lines, _MOST_LINES)


def _display_length(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(char) in "WF" for char in text)


def read_sheet(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's number and cells. Raters may have sorted rows, and added rows or columns."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles that openpyxl would not keep
            sheets = load_workbook(path, data_only=True).worksheets
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except Exception as error:  # openpyxl raises many kinds for a file of another sort
        raise_if_exhausted(error, path)
        raise UserError(f"{path} is not an Excel workbook. Save the sheet as .xlsx.") from None
    wanted = [ITEM, *columns]
    for sheet in sheets:
        places: dict[str, int] = {}
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            cells = ["" if value is None else str(value).strip() for value in values]
            if places:
                row = {name: cells[place] for name, place in places.items()}
                if any(row.values()):
                    yield number, row
            elif set(wanted) <= set(header := [cell.casefold() for cell in cells]):
                places = {name: header.index(name) for name in wanted}
        if places:
            return
    raise UserError(f"{path} has no header with {', '.join(wanted)}. Restore those columns.")
