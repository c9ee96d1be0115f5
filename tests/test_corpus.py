import gzip
import json
import logging
import random
import unicodedata

import pytest

from fairseq_cls import UserError
from fairseq_cls.corpus.demo import demo_records
from fairseq_cls.corpus.splits import Corpus
from fairseq_cls.corpus.table import read_column, read_table
from fairseq_cls.text.lines import decode_lines
from support import cli, without, write_jsonl, write_lines

HEADERS = {"doc_zh": "doc_zh", "summary_en": "summary_en"}
ROWS = [
    {"doc_zh": "桥通了，真的吗？", "summary_en": "Café opens"},
    {"doc_zh": "二", "summary_en": "007"},
]
CLEAN = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def cells(path, headers=HEADERS):
    return [row.cells for row in read_table(path, headers).rows]


def corpus(tmp_path, train, **others):
    splits = {"train": train, **others}
    files = {name: [write_jsonl(tmp_path / f"{name}.jsonl", rows)] for name, rows in splits.items()}
    return Corpus("zh", "en", files, {})


def lines(rows):
    return [row.line for row in rows]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.rstrip().encode(),
        CLEAN.replace("\n", "\n \n").encode(),
        CLEAN.replace("doc_zh", " Doc_ZH ").encode(),
        CLEAN.replace("Café opens", "Café\\r\\n opens ").encode(),
        unicodedata.normalize("NFD", CLEAN).encode(),
        b"".join(line.encode("utf-8-sig") for line in CLEAN.splitlines(keepends=True)),
        "\n".join(map(json.dumps, ROWS)).encode(),
    ],
)
def test_json_lines_as_people_save_them(tmp_path, saved):
    (tmp_path / "a.jsonl").write_bytes(saved)
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(saved))
    assert cells(tmp_path / "a.jsonl") == cells(tmp_path / "a.jsonl.gz") == ROWS


def test_numbers_stay_text_and_null_or_nan_is_empty(tmp_path):
    rows = ['{"doc_zh": 1.50, "summary_en": null}', '{"doc_zh": "NA", "summary_en": NaN}']
    found = cells(write_lines(tmp_path / "a.jsonl", rows))
    assert found == [{"doc_zh": "1.50", "summary_en": ""}, {"doc_zh": "NA", "summary_en": ""}]


@pytest.mark.parametrize(
    ("third_line", "cause"),
    [
        (b'{"doc_zh": "a"', "not a JSON object"),
        (b'["a", "b"]', "not a JSON object"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"doc_zh": ["a"]}', "doc_zh is not text"),
        (b'{"doc_zh": "a", "DOC_ZH": "b"}', "given 2 times"),
        (b'{"doc_zh": "\\ud83d"}', "half a character"),
        ('{"doc_zh": "港口"}'.encode("gb18030"), "not UTF-8"),
        ('{"doc_zh": "a"}'.encode("utf-16-le"), "not UTF-8"),
    ],
    ids=range(8),
)
def test_a_bad_line_is_named(tmp_path, third_line, cause):
    (tmp_path / "a.jsonl").write_bytes(CLEAN.encode() + third_line)
    with pytest.raises(UserError, match=f"a.jsonl, line 3: .*{cause}"):
        cells(tmp_path / "a.jsonl")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", b"", "is empty"),
        ("a.jsonl", CLEAN.replace("\n", "\r").encode(), "carriage returns"),
        ("a.jsonl.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "not a whole gzip"),
        ("a.csv", b"doc_zh,summary_en\n", "Convert it to JSON Lines"),
    ],
    ids=range(4),
)
def test_a_bad_file_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        cells(tmp_path / name)


def test_line_aligned_files_by_prefix_folder_or_other_names(tmp_path):
    (tmp_path / "split").mkdir()
    for column, other in {"doc_zh": "src", "summary_en": "tgt"}.items():
        for name in (f"train.{column}", f"split/{column}.txt", f"old.{other}"):
            write_lines(tmp_path / name, (row[column] for row in ROWS))
    assert cells(tmp_path / "train") == cells(tmp_path / "split") == ROWS
    assert cells(tmp_path / "old", {"doc_zh": "src", "summary_en": "tgt"}) == ROWS


def test_d2_only_a_line_feed_ends_an_example(tmp_path):
    write_lines(tmp_path / "train.doc_zh", ["一", "甲\r乙\x85丙\u2028丁", "三"])
    write_lines(tmp_path / "train.summary_en", ["one", "two", "three"])
    found = [tuple(row.values()) for row in cells(tmp_path / "train")]
    assert found == [("一", "one"), ("甲 乙 丙 丁", "two"), ("三", "three")]


def test_a_column_keeps_blank_lines(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", ['{"doc_zh": "一"}', "", "{}", '{"doc_zh": "四"}'])
    assert read_column(path, None, default="doc_zh") == ["一", "", "", "四"]


def test_any_utf8_text_reads_back_the_same():
    generator = random.Random(0)
    alphabet = "ab +-/=~{}\\\t\x1b\x7f\x85é桥ع😀\u2028\ue000"
    for _ in range(300):
        written = [
            "".join(generator.choices(alphabet, k=generator.randrange(30))) for _ in range(3)
        ]
        assert decode_lines(("\n".join(written) + "\n").encode(), "text") == written


def test_damaged_bytes_give_rows_or_a_clear_error(tmp_path):
    generator, path, refused = random.Random(0), tmp_path / "a.jsonl", 0
    for _ in range(300):
        damaged = bytearray(CLEAN.encode())
        damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        path.write_bytes(damaged)
        try:
            assert len(cells(path)) == 2
        except UserError as error:
            refused += 1
            assert "a.jsonl, line" in str(error)
    assert refused > 100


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
    assert "no summary_en, which train the teacher only: 3 (at line 3, 4, 5)" in caplog.text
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
    own = write_jsonl(tmp_path / "test.jsonl", ROWS)
    cli("demo", "--out", tmp_path).refused("test.jsonl")
    assert list(tmp_path.iterdir()) == [own]
    assert cells(own) == ROWS
