import logging

import pytest

from fairseq_cls import UserError
from fairseq_cls.corpus.demo import demo_records
from fairseq_cls.corpus.rows import Row, Rows
from fairseq_cls.corpus.splits import Corpus
from support import cli, without, write_jsonl


def corpus(tmp_path, train, **others):
    splits = {"train": train, **others}
    files = {name: [write_jsonl(tmp_path / f"{name}.jsonl", rows)] for name, rows in splits.items()}
    return Corpus("zh", "en", files, {})


def lines(rows):
    return [row.line for row in rows]


def test_rows_come_back_from_the_disk_in_any_order():
    written = [Row(n + 1, {"a": f"{n}\0\n桥" * 3000, "b": "x" * (n % 2)}) for n in range(600)]
    rows = Rows.of(["a", "b"], written)
    assert list(rows) == written
    assert [rows[n] for n in (599, 0, -2)] == [written[599], written[0], written[598]]
    assert list(rows.having("a", "b")[3:5]) == [written[7], written[9]]
    assert list(rows.without(rows.having("b"))) == list(rows.lacking("b")) == written[::2]
    assert list(rows[:2].with_column("b", "yz").texts("b")) == ["y", "z"]


def test_empty_cells_repeats_and_leaks_are_counted(tmp_path, records, caplog):
    train = [*records[:6], records[1], records[1], *without(records[6:9], "summary_zh")]
    read = corpus(tmp_path, train, valid=records[20:22], test=[records[30], records[4]])
    with caplog.at_level(logging.INFO, "fairseq_cls"):
        read.log_counts()
    train_log = caplog.text.partition("valid: 2 rows")[0]
    assert "empty cells: 3 in summary_zh" in train_log
    assert "repeat an earlier doc_zh: 2 (at line 7, 8)" in train_log
    assert "also occurs in training, which flatters scores: 1 (at line 2)" in caplog.text
    assert "also occurs" not in train_log


def test_every_incomplete_row_is_counted(tmp_path, records, caplog):
    train = [
        *records[:2],
        *without(records[2:5], "summary_en"),
        *without(records[5:6], "summary_zh"),
        *without(records[6:7], "doc_zh"),
        *without(records[7:8], "summary_zh", "summary_en"),
    ]
    read = corpus(tmp_path, train, valid=records[8:10])
    assert lines(read.splits("summary_zh")["train"]) == [1, 2, 3, 4, 5]
    assert lines(read.splits("summary_en")["train"]) == [1, 2, 6]
    with caplog.at_level(logging.INFO, "fairseq_cls"):
        read.log_counts()
    assert "no summary_en, which train the teacher: 3 (at line 3, 4, 5)" in caplog.text
    assert "no summary_zh, which train students without the teacher: 1 (at line 6)" in caplog.text
    assert "no doc_zh, which are not used by supervised recipes: 1 (at line 7)" in caplog.text
    assert "no summary, which are not used: 1 (at line 8)" in caplog.text


def test_subsets_are_seeded_and_nested(tmp_path, records):
    read = corpus(tmp_path, records[:90], valid=records[90:])

    def subset(keep, seed=1):
        return lines(read.splits("summary_en", keep=keep, seed=seed)["train"])

    assert len(subset(10)) == 10
    assert subset(10) == subset(10) != subset(10, seed=2)
    assert all(set(subset(size)) < set(subset(size + 1)) for size in range(1, 90))
    assert subset(10) != list(range(1, 11))
    with pytest.raises(UserError, match=r"--triples is 91.*only 90"):
        subset(91)


def test_held_out_rows_train_neither_model(tmp_path, records):
    read = corpus(tmp_path, records[:100])
    teacher, student = read.splits("summary_zh"), read.splits("summary_en")
    assert len(student["valid"]) == 5
    assert lines(teacher["valid"]) == lines(student["valid"])
    assert sorted(lines(teacher["train"]) + lines(student["valid"])) == list(range(1, 101))


def test_validation_data_for_students_alone_stays_theirs(tmp_path, records):
    read = corpus(tmp_path, records[:100], valid=without(records[100:], "summary_zh"))
    assert len(read.splits("summary_en")["valid"]) == 3
    assert len(read.splits("summary_zh")["valid"]) == 5


def test_the_demo_is_seeded_varied_and_labelled():
    briefs = demo_records(500)
    assert briefs == demo_records(500) != demo_records(500, seed=2)
    assert len({brief["doc_zh"] for brief in briefs}) == 500
    assert len({brief["summary_en"] for brief in briefs}) > 350
    assert all(brief["id"].startswith("synthetic-") for brief in briefs)


def test_the_demo_never_overwrites_other_data(tmp_path):
    own = write_jsonl(tmp_path / "test.jsonl", [{"doc_zh": "mine"}])
    cli("demo", "--out", tmp_path).refused("test.jsonl")
    assert list(tmp_path.iterdir()) == [own]
    assert "mine" in own.read_text()
