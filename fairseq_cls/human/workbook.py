"""One rater's sheet as an Excel workbook, in which all text stays text."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from openpyxl import Workbook, load_workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from fairseq_cls.errors import UserError

logger = logging.getLogger(__name__)

ITEM = "item"
_LONGEST_CELL = 32_767
_HEADER_ROW = 2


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
        sheet.cell(_HEADER_ROW, column, name).font = Font(bold=True)
        narrowest = 10 if name in choices else 20
        sheet.column_dimensions[letter].width = max(narrowest, min(70, max(map(len, texts))))
        for number, text in enumerate(texts, _HEADER_ROW + 1):
            if len(text) > _LONGEST_CELL:
                logger.warning("%s, cell %s%d is cut to fit a cell.", path.name, letter, number)
            cell = sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text) or None)
            cell.number_format = "@"  # an answer such as 007 or 3/4 is kept as it is typed
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            if text:
                cell.data_type = "s"  # also if it starts with "="
        if name in choices:
            menu = DataValidation(type="list", formula1=f'"{",".join(choices[name])}"')
            menu.add(f"{letter}{_HEADER_ROW + 1}:{letter}{_HEADER_ROW + len(rows)}")
            sheet.add_data_validation(menu)
    workbook.save(path)


def read_sheet(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's number and cells. Raters may have sorted rows, and added rows or columns."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles that openpyxl would not keep
            sheets = load_workbook(path, data_only=True).worksheets
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except Exception:  # openpyxl raises many kinds for a file of another sort
        raise UserError(f"{path} is not an Excel workbook. Save the sheet as .xlsx.") from None
    wanted = [ITEM, *columns]
    for sheet in sheets:
        places: dict[str, int] = {}
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            cells = ["" if value is None else str(value).strip() for value in values]
            if places:
                if any(row := {name: cells[place] for name, place in places.items()}.values()):
                    yield number, dict(zip(places, row, strict=True))
            elif set(wanted) <= set(header := [cell.casefold() for cell in cells]):
                places = {name: header.index(name) for name in wanted}
        if places:
            return
    raise UserError(f"{path} has no header with {', '.join(wanted)}. Restore those columns.")
