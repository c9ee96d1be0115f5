"""Tables as other programs save and open them."""

import csv
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet


def delimited(rows, delimiter=",", end="\r\n", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=end, **options).writerows(rows)
    return text.getvalue()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def save(path, rows):
    """The first row is the header."""
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(workbook(path, data=rows))
        for row in book.active:
            for cell in row:
                cell.data_type = "s" if cell.data_type == "f" else cell.data_type
        book.save(path)
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    else:
        text = {
            ".csv": delimited(rows),
            ".tsv": delimited(rows, "\t"),
            ".json": json.dumps(records, indent=1, ensure_ascii=False),
            ".jsonl": "".join(json.dumps(record) + "\n" for record in records),
        }
        path.write_bytes(text[path.suffix].encode())
    return path


def load(path):
    if path.suffix == ".xlsx":
        rows = openpyxl.load_workbook(path).active.values
        return [["" if cell is None else cell for cell in row] for row in rows]
    if path.suffix == ".parquet":
        records = pyarrow.parquet.read_table(path).to_pylist()
    elif path.suffix == ".json":
        records = json.loads(path.read_bytes())
    elif path.suffix == ".jsonl":
        records = list(map(json.loads, path.read_bytes().splitlines()))
    else:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            return list(csv.reader(stream, delimiter="," if path.suffix == ".csv" else "\t"))
    return [list(records[0]), *(list(record.values()) for record in records)]


FORMATS = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl")
