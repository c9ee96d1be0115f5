import json
import random
import shutil
import zipfile
from collections import Counter

import pytest
from openpyxl import load_workbook
from statsmodels.stats import inter_rater

from fairseq_cls.scoring.human.agreement import fleiss_kappa
from support import cli, write_jsonl, write_lines

NAMES = {"alpha": "good", "beta": "fair", "gamma": "poor"}  # each system, and a word of its text


@pytest.fixture
def systems(tmp_path):
    files = {
        n: write_lines(tmp_path / n, (f"{word} {i}" for i in range(1, 13)))
        for n, word in NAMES.items()
    }
    return ["--systems", *(f"{name}={path}" for name, path in files.items())]


@pytest.fixture
def best_worst(tmp_path, systems):
    documents = write_lines(tmp_path / "documents", (f"document {i}" for i in range(1, 13)))

    def write(name="study", *flags):
        cli(
            "sheets",
            "best-worst",
            "--documents",
            documents,
            *systems,
            "--out",
            tmp_path / name,
            *flags,
        ).ok()
        return tmp_path / name

    return write


@pytest.fixture
def questions(tmp_path, systems):
    asked = [
        {"line": line, "question": f"{word} {line}?", "answer": answer}
        for line in (2, 5, 7)
        for word, answer in (("Where", "Rome | 罗马"), ("When", "007"))
    ]
    path = write_jsonl(tmp_path / "questions.jsonl", asked)
    cli("sheets", "questions", "--questions", path, *systems, "--out", tmp_path / "study").ok()
    return tmp_path / "study"


def rows(study, rater):
    header, *body = load_workbook(study / f"sheets/rater-{rater}.xlsx").active.iter_rows(
        2, values_only=True
    )
    return [dict(zip(header, row, strict=True)) for row in body]


def fill(study, rater, respond):
    """Act as a rater who sees only the sheet."""
    path = study / f"sheets/rater-{rater}.xlsx"
    workbook = load_workbook(path)
    for number, row in enumerate(rows(study, rater), 3):
        for column, value in respond(row).items():
            workbook.active.cell(number, list(row).index(column) + 1, value)
    workbook.save(path)
    return path


def picks(best, worst):
    def respond(row):
        letters = {row[letter].split()[0]: letter for letter in "ABC"}
        return {"best": letters[best], "worst": letters[worst]}

    return respond


def sheet_showing(tmp_path, text):
    """A sheet whose one row has `text` as its document and as both summaries."""
    path = write_lines(tmp_path / "text", [text])
    files = ("--documents", path, "--systems", f"a={path}", f"b={path}")
    cli("sheets", "best-worst", *files, "--out", tmp_path / "study").ok()
    return load_workbook(tmp_path / "study/sheets/rater-1.xlsx").active


def ratings(study, *sheets):
    return json.loads(cli("ratings", study, *sheets, "--format", "json").ok().out)


def test_kappa_equals_statsmodels():
    generator = random.Random(0)
    for _ in range(30):
        raters, subjects = generator.randint(2, 7), generator.randint(5, 20)
        table = [
            generator.choices(range(4), generator.choices(range(1, 9), k=4), k=raters)
            for _ in range(subjects)
        ]
        expected = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(table)[0])
        assert fleiss_kappa(table).kappa == pytest.approx(expected)


def test_kappa_at_the_edges():
    assert fleiss_kappa(["aa", "aa"]) == (None, 1, 2)
    assert fleiss_kappa(["a", "b"]) == (None, None, 0)
    # Agreement (1 + 1/3) / 2. The shares are 2/3 and 1/3, so chance is 5/9.
    assert fleiss_kappa(["aa", "abb", "b"]) == pytest.approx((1 / 4, 2 / 3, 2))


def test_sheets_are_blinded_shuffled_aligned_and_seeded(best_worst):
    study = best_worst("study", "--samples", 10)
    first, second = rows(study, 1), rows(study, 2)
    orders = [[row["document"] for row in sheet] for sheet in (first, second)]
    assert orders[0] != orders[1]
    assert len(set(orders[0]) | set(orders[1])) == 10
    assert {row["A"].split()[0] for row in first + second} == set(NAMES.values())
    assert all(len({row[c].split()[1] for c in ("document", *"ABC")}) == 1 for row in first)
    with zipfile.ZipFile(study / "sheets/rater-1.xlsx") as archive:
        content = b"".join(archive.read(name) for name in archive.namelist() if "theme" not in name)
    assert not any(name.encode() in content for name in NAMES)
    assert first == rows(best_worst("same", "--samples", 10), 1)
    assert first != rows(best_worst("other", "--samples", 10, "--seed", 2), 1)


@pytest.mark.parametrize(
    "text", ["=1+1", '=HYPERLINK("x")', "+1", "@SUM(A1)", "#N/A", "007", "عربي 中文"]
)
def test_a_summary_stays_text(tmp_path, text):
    cells = sheet_showing(tmp_path, text)["B3:D3"][0]
    assert {(cell.value, cell.data_type) for cell in cells} == {(text, "s")}


def test_a_row_is_tall_enough_for_its_document(tmp_path):
    sheet = sheet_showing(tmp_path, "字" * 350)  # ten lines of 70 columns
    assert sheet.column_dimensions["B"].width == 70
    assert sheet.row_dimensions[3].height >= 10 * 15


def test_preference_and_agreement(best_worst):
    study = best_worst()
    for rater, pair in enumerate([("good", "poor"), ("good", "poor"), ("fair", "poor")], 1):
        fill(study, rater, picks(*pair))
    result = ratings(study)
    preferences = [result["systems"][name]["preference"] for name in NAMES]
    assert preferences == pytest.approx([2 / 3, 1 / 3, -1])
    # One pair of three agrees on the best, where chance gives 5/9: (1/3 - 5/9) / (4/9).
    assert result["agreement"]["best"] == pytest.approx(
        {"kappa": -0.5, "overall": 1 / 3, "subjects": 12}
    )
    assert "66.67" in cli("ratings", study).ok().out


def test_a_sheet_as_a_rater_returns_it(best_worst, tmp_path):
    study = best_worst()

    def loosely(row):
        best, worst = picks("good", "poor")(row).values()
        typed = {"best": f" {best.lower()} ", "worst": chr(ord(worst) + 0xFEE0)}  # full width
        return {} if row["document"] == "document 4" else typed

    workbook = load_workbook(fill(study, 1, loosely))
    (
        workbook.active.insert_rows(1, 2),
        workbook.active.insert_rows(8),
        workbook.active.insert_cols(1),
    )
    workbook.create_sheet("my notes", 0)
    workbook.save(tmp_path / "returned (final).xlsx")
    outcome = cli("ratings", study, tmp_path / "returned (final).xlsx", "--format", "json").ok()
    assert json.loads(outcome.out)["systems"]["alpha"]["preference"] == 1
    assert "left out: 25 of 36" in outcome.err


@pytest.mark.parametrize(
    ("cells", "mention"),
    [
        ({"best": "D", "worst": "A"}, "best is 'D'"),
        ({"best": "A"}, "worst is ''"),
        ({"best": "A", "worst": "a"}, "both best and worst"),
    ],
)
def test_a_bad_rating_is_named(best_worst, cells, mention):
    study = best_worst()
    fill(study, 2, lambda row: cells)
    cli("ratings", study).refused("rater-2.xlsx, row 3", mention)


def test_wrong_sheets_and_folders_are_refused(best_worst, systems, tmp_path):
    study, other = best_worst(), best_worst("other", "--seed", 2)
    cli("ratings", study).refused("No row is filled in")
    filled = fill(study, 1, picks("good", "poor"))
    cli("ratings", other, filled).refused("not in this study's key")
    cli("ratings", study, filled, shutil.copy(filled, tmp_path)).refused("also rated")
    cli("ratings", study, tmp_path / "documents").refused("Save the sheet as .xlsx")
    cli("ratings", tmp_path).refused("key.json")
    again = ("sheets", "best-worst", *systems, "--out", study)
    cli(*again).refused("needs --documents")
    cli(*again, "--documents", tmp_path / "documents").refused("may hold ratings")


def test_each_rater_meets_a_document_once_and_each_summary_gets_two_raters(questions):
    seen = Counter()
    for rater in range(1, 7):
        summaries = {row["summary"] for row in rows(questions, rater)}
        assert sorted(text.split()[1] for text in summaries) == ["2", "5", "7"]
        assert "Rome" not in str(rows(questions, rater))
        seen.update(summaries)
    assert list(seen.values()) == [2] * 9


def test_the_share_correct(questions):
    def respond(row):
        quality, where = row["summary"].split()[0], row["question"].startswith("Where")
        if quality == "good":
            return {"answer": "罗马。" if where else "007"}
        if quality == "fair":
            return {"answer": "in Italy's capital", "correct": "Yes"} if where else {"answer": "7"}
        return {"answer": "?"}

    for rater in range(1, 7):
        fill(questions, rater, respond)
    result = ratings(questions)
    assert [result["systems"][name]["correct"] for name in NAMES] == [1, 0.5, 0]
    assert result["agreement"]["correct"] == {"kappa": 1, "overall": 1, "subjects": 18}
    assert "count as wrong: 6" in cli("ratings", questions).ok().err


def test_bad_questions_are_named(tmp_path, systems):
    def write(line, *flags):
        path = write_jsonl(tmp_path / "q.jsonl", [{"line": line, "question": "?", "answer": "a"}])
        return cli(
            "sheets", "questions", "--questions", path, *systems, "--out", tmp_path / "s", *flags
        )

    write(13).refused("q.jsonl, line 1", "from 1 to 12")
    write(1, "--raters", 4).refused("--raters 6")
