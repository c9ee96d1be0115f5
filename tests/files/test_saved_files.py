"""Files as people save them: older encodings, damage, and the habits of spreadsheets."""

import io
import json
import sys
import zipfile

import openpyxl
import pytest

from spreadsheets import delimited, load, save, workbook
from support import LANGS, ROOT, SHARED, cli, write_jsonl, write_lines

STORED = ROOT / "tests/stored/v1"
MODEL = STORED / "model"
KNOWN = list(map(json.loads, (STORED / "rows.jsonl").read_bytes().splitlines()))[:3]
TABLE = [["doc_zh"], *([row["doc_zh"]] for row in KNOWN)]
SUMMARIES = [row["summary_en"] for row in KNOWN]

RUSSIAN = "Паром сегодня опаздывает из-за сильного ветра.|Мэр города открыл новую библиотеку."
POLISH = "Prom spóźnia się dziś z powodu silnego wiatru.|Burmistrz otworzył nową świetlicę w Łodzi."
TEXTS = {
    "big5": "渡輪今天因為強風而誤點。|市長為新的圖書館剪綵，居民都很高興。",
    "gb18030": "渡轮今天因为强风而晚点。|市长为新的图书馆剪彩，居民都很高兴。",
    "euc-jp": "強風のため、今日はフェリーが遅れています。|市長が新しい図書館を開きました。",
    "cp932": "強風のため、今日はフェリーが遅れています。|市長が新しい図書館を開きました。",
    "euc-kr": "오늘은 강풍 때문에 여객선이 늦어지고 있습니다.|시장이 새 도서관을 열었습니다.",
    "cp1251": RUSSIAN,
    "koi8-r": RUSSIAN,
    "cp1250": POLISH,
    "iso8859-2": POLISH,
    "cp1254": "Feribot bugün şiddetli rüzgârdan gecikti.|Başkan kütüphanenin açılışını yaptı.",
    "cp1256": "تأخرت العبارة اليوم بسبب الرياح القوية.|افتتح رئيس البلدية المكتبة الجديدة.",
    "cp1252": "The member’s allowance is paid to the member’s estate.|The Minister’s powers stay.",
    "utf-16-le": "渡轮今天因为强风而晚点。|The ferry is late today.",
    "utf-16-be": "渡轮今天因为强风而晚点。|The ferry is late today.",
}


def preview(path, *flags):
    return list(map(json.loads, cli("preview", path, *flags).ok().out.splitlines()))


def edited(path, edit):
    book = openpyxl.load_workbook(path)
    edit(book.active)
    book.save(path)
    return path


@pytest.mark.parametrize("encoding", TEXTS)
def test_each_encoding_gives_the_text(tmp_path, encoding):
    texts, path = TEXTS[encoding].split("|"), tmp_path / "a.csv"
    path.write_bytes(delimited([["id", "doc"], *enumerate(texts)]).encode(encoding))
    assert [record["doc"] for record in preview(path)] == texts
    assert preview(path, "--encoding", encoding.removesuffix("-le").removesuffix("-be")) == preview(
        path
    )


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("big5", "big5"),
        ("cp1251", "cp1251"),
        ("english-cp1252", "cp1252"),
        ("utf16-no-mark", "utf-16-le"),
    ],
)
def test_the_reported_files_give_their_text(tmp_path, name, encoding):
    if not (path := SHARED / f"cases/files/{name}.csv").exists():
        pytest.skip("needs the shared cases")
    (clean := tmp_path / "a.csv").write_bytes(path.read_bytes().decode(encoding).encode())
    assert preview(path) == preview(clean)


@pytest.mark.parametrize(
    "sound", ["La société a été créée", "Un café", *TEXTS["gb18030"].split("|"), RUSSIAN]
)
def test_utf8_with_a_damaged_byte_is_never_used(tmp_path, sound):
    (path := tmp_path / "a.csv").write_bytes(
        f"doc_zh,summary_en\n{sound},{sound}\n".encode() + b"caf\xe9,a\n"
    )
    for command in (
        ("preview", path),
        ("summarize", MODEL, path),
        ("prepare", *LANGS, "--train", path, "--out", tmp_path / "data"),
        ("score", "--lang", "en", "--summaries", path, "--references", path),
    ):
        assert cli(*command).refused("a.csv, line 3", "--encoding").out == ""


@pytest.mark.parametrize(
    ("encoding", "text", "lookalike"),
    [("gb18030", TEXTS["gb18030"], "模式"), ("cp874", "สะพานใหม่เปิดให้บริการในวันจันทร์", "ยก")],
)
def test_a_cell_that_is_valid_utf8_by_chance_is_not_damage(tmp_path, encoding, text, lookalike):
    assert lookalike.encode(encoding).decode()
    (path := tmp_path / "a.csv").write_bytes(f"doc\n{text}\n{text}\n{lookalike}\n".encode(encoding))
    assert preview(path)[-1] == {"doc": lookalike}


def test_a_column_that_was_saved_garbled_is_refused_and_a_stray_row_is_not(tmp_path):
    garbled = "La société a été créée".encode().decode("cp1252")
    path = save(tmp_path / "a.xlsx", [["doc_fr"], ["Bonjour"], [garbled]])
    cli("preview", path).refused("a.xlsx, row 3", "garbled", "--encoding", "--no-text-check")
    assert preview(path, "--no-text-check")[1] == {"doc_fr": garbled}
    assert len(preview(save(path, [["doc_fr"], [garbled], *[["Un café"]] * 9]))) == 10


@pytest.mark.parametrize(
    ("suffix", "named"), [(".xlsx", "B3 (#VALUE!)"), (".csv", "row 3 (#VALUE!)")]
)
def test_a_spreadsheets_errors_are_no_text(tmp_path, suffix, named):
    path = save(
        tmp_path / f"a{suffix}", [["doc_zh", "summary_en"], ["甲", "#N/A"], ["乙", "#VALUE!"]]
    )
    assert [record["summary_en"] for record in preview(path)] == ["", ""]
    assert named in cli("preview", path).err


def test_a_formula_with_no_saved_value_is_refused_where_it_is_read(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[["t", "doc_zh"], ["甲", '=A2&"乙"']])
    cli("summarize", MODEL, path, "--output", tmp_path / "a.txt").refused("B2", "without its value")
    assert preview(path, "--column", "t") == [{"t": "甲"}]
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(saved := tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():  # as Excel saves a formula that gives ""
            new.writestr(name, old.read(name).replace(b'<c r="B2"', b'<c r="B2" t="str"'))
    assert preview(saved) == [{"t": "甲", "doc_zh": ""}]


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    rows = [["doc_zh", "summary_en"], ["甲", "a"], [None, "b"], [], [None, "c"]]
    path = edited(
        workbook(tmp_path / "a.xlsx", data=rows), lambda sheet: sheet.merge_cells("A2:A4")
    )
    assert [tuple(record.values()) for record in preview(path)] == [
        ("甲", "a"),
        ("甲", "b"),
        ("", "c"),
    ]


def test_the_new_column_is_in_no_merge_and_is_not_hidden(tmp_path):
    def edit(sheet):
        sheet.merge_cells("B3:D3")
        sheet.column_dimensions.group("C", "Z", hidden=True)

    path = edited(save(tmp_path / "a.xlsx", [[*row, "note"] for row in TABLE]), edit)
    cli("summarize", MODEL, path, "--output", tmp_path / "b.xlsx").ok()
    sheet = openpyxl.load_workbook(tmp_path / "b.xlsx").active
    assert [cell.value for cell in sheet["E"]] == ["summary_en", *SUMMARIES]
    hidden = {(each.min, each.max) for each in sheet.column_dimensions.values() if each.hidden}
    assert hidden == {(3, 4), (6, 26)}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    ("row", "cells"),
    [
        (2, ["正文", "英文摘要"]),
        (2, ["Article (Chinese)", "Summary in English"]),
        (3, ["Doc_ZH", "summary_en"]),
    ],
)
def test_a_further_header_is_skipped_and_said(tmp_path, suffix, row, cells):
    rows = [["doc_zh", "summary_en"], ["甲", "The summary is short"], ["乙", "Text"]]
    path = save(tmp_path / f"a{suffix}", [*rows[: row - 1], cells, *rows[row - 1 :]])
    assert [list(record.values()) for record in preview(path)] == rows[1:]
    assert f"row {row}: this is a header too" in cli("preview", path).err
    assert len(preview(path, "--header-row", 1)) == (3 if row == 2 else 2)


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("doc_zh,summary_en\n第一段\n第二段,a\n乙,b\n", 2),
        ("id,doc_zh,summary_en\n1,甲,a\n2,第一段\n第二段,b\n", 3),
        ("id,doc_zh,summary_en\n1,甲,the first half\nand the second\n", 3),
    ],
)
def test_a_line_break_outside_quotes_is_refused(tmp_path, text, row):
    (path := tmp_path / "a.csv").write_text(text, "utf-8")
    cli("preview", path).refused(f"a.csv, row {row}", "double quotes", "--short-rows pad")
    assert len(preview(path, "--short-rows", "pad")) == text.count("\n") - 1


def test_text_whose_first_line_names_our_columns_is_a_table(tmp_path, monkeypatch):
    rows = [["id", *TABLE[0]], *([str(n), *row] for n, row in enumerate(TABLE[1:]))]
    (path := tmp_path / "a.txt").write_bytes(delimited(rows, "\t").encode("utf-16"))
    assert preview(path)[0] == {"id": "0", "doc_zh": KNOWN[0]["doc_zh"]}
    with_summaries = [
        [*row, new] for row, new in zip(rows, ["summary_en", *SUMMARIES], strict=True)
    ]
    for text, expected in (
        (delimited(rows), delimited(with_summaries)),
        ("".join(json.dumps(row) + "\n" for row in KNOWN), "".join(f"{s}\n" for s in SUMMARIES)),
    ):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        assert cli("summarize", MODEL).ok().out == expected
    prose = write_lines(path, ["[1] The column doc_zh holds documents, one to a row"])
    assert list(preview(prose)[0]) == ["text"]


@pytest.mark.parametrize("suffix", [".xlsx", ".csv", ".tsv", ".parquet", ".json", ".jsonl"])
def test_lines_come_back_as_the_table_that_the_output_names(tmp_path, suffix):
    path = write_lines(tmp_path / "a.txt", (row["doc_zh"] for row in KNOWN))
    cli("summarize", MODEL, path, "--output", output := tmp_path / f"o{suffix}").ok()
    assert load(output) == [
        [*row, new] for row, new in zip(TABLE, ["summary_en", *SUMMARIES], strict=True)
    ]


def test_json_lines_come_back_as_a_workbook_of_text(tmp_path):
    rows = [{"id": "=1+1", "doc_zh": KNOWN[0]["doc_zh"]}, {"doc_zh": "", "tags": ["a\uffff"]}]
    path = write_jsonl(tmp_path / "a.jsonl", rows)
    cli("summarize", MODEL, path, "--output", output := tmp_path / "o.xlsx").ok()
    assert preview(output) == [
        {**rows[0], "tags": "", "summary_en": SUMMARIES[0]},
        {"id": "", "doc_zh": "", "tags": '["a\uffff"]', "summary_en": ""},
    ]
    cli("summarize", MODEL, path, "--output", tmp_path / "o.xls").refused("ends in .jsonl")
    write_jsonl(path, [{"doc_zh": "桥" * 40_000}])
    cli("summarize", MODEL, path, "--output", output).refused("Row 2", "32,767")


def test_a_rating_sheet_takes_any_character_and_cuts_no_text(tmp_path):
    def sheets(text, out):
        path = write_lines(tmp_path / "a.txt", [text])
        systems = ("--systems", f"a={path}", f"b={path}")
        return cli("sheets", "best-worst", *systems, "--documents", path, "--out", tmp_path / out)

    sheets("a\uffffb\ufffe", "study").ok()
    assert load(tmp_path / "study/sheets/rater-1.xlsx")[2][1] == "a\ufffdb\ufffd"
    sheets("a" * 40_000, "long").refused("Line 1", "32,767")
