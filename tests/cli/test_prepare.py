import json
import re

import pytest

from fairseq_cls.data.dataset import load_streams
from fairseq_cls.data.folder import DataFolder
from spreadsheets import save
from support import LANGS, cli, distil, fairseq, snapshot, without, write_jsonl, write_lines


def prepare(tmp_path, rows, *flags):
    train = write_jsonl(tmp_path / "train.jsonl", rows)
    return cli("prepare", *LANGS, "--train", train, "--out", tmp_path / "data", *flags)


def stored(path, split="train"):
    """The text of each role, decoded from the binary data."""
    folder = DataFolder.open(path)
    streams = load_streams(
        folder, split, {r: folder.codec(r).with_limit(9999) for r in folder.roles}
    )
    texts = {}
    for role, stream in streams.items():
        codec = folder.codec(role)
        pieces = (codec.dictionary.string(stream[row]).split() for row in range(len(stream)))
        texts[role] = list(map(codec.vocabulary.join, pieces))
    return texts


def test_each_role_holds_its_column_row_for_row(data, records):
    student, teacher = stored(data, "test"), stored(data / "teacher", "test")
    for role, column in {"summary": "summary_en", "teacher_summary": "summary_zh"}.items():
        assert student[role] == [record[column] for record in records[82:]]
    assert teacher["summary"] == student["teacher_summary"]
    assert teacher["document"] == student["document"] == student["teacher_document"]
    pairs = zip(records[82:], student["document"], strict=True)
    assert all(record["doc_zh"].startswith(text[:20]) for record, text in pairs)


def test_the_binary_data_is_that_of_fairseq_preprocess(tmp_path, data, records):
    names = ("doc_zh", "summary_en")
    for name in names:
        split = DataFolder.open(data).codecs[name].vocabulary.split
        write_lines(
            tmp_path / f"test.{name}", (" ".join(split(r[name])[:63]) for r in records[82:])
        )
    flags = ("-s", names[0], "-t", names[1], "--testpref", tmp_path / "test", "--destdir", tmp_path)
    source, target = (data / f"dict.{name}.txt" for name in names)
    fairseq("preprocess", *flags, "--srcdict", source, "--tgtdict", target).ok()
    made = list(tmp_path.glob("test.*-*"))
    assert len(made) == 4
    assert all(path.read_bytes() == (data / path.name).read_bytes() for path in made)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_spreadsheet_gives_the_same_data_folder(tmp_path, files, data, records, suffix):
    path = save(tmp_path / f"a{suffix}", [[*records[0]], *([*r.values()] for r in records[:75])])
    flags = ("--train", path, "--valid", files.valid, "--test", files.test, "--vocab-size", 800)
    cli("prepare", *LANGS, *flags, "--out", tmp_path / "data").ok()
    made, expected = snapshot(tmp_path / "data"), snapshot(data)
    assert {path.name for path in expected if made[path] != expected[path]} == {"train_lines.txt"}
    assert (tmp_path / "data/train_lines.txt").read_text().split()[0] == "2"  # as Excel counts


def test_rows_without_a_target_summary_train_the_teacher_only(tmp_path, records, files):
    rows = [*records[:12], *without(records[12:30], "summary_en")]
    outcome = prepare(tmp_path, rows, "--valid", files.valid, "--triples", 5).ok()
    assert "no summary_en, which train the teacher: 18" in outcome.err
    assert len(stored(tmp_path / "data/teacher")["summary"]) == 30
    kept = (tmp_path / "data/train_lines.txt").read_text().split()
    assert len(kept) == 5
    assert stored(tmp_path / "data")["summary"] == [rows[int(n) - 1]["summary_en"] for n in kept]


def test_a_small_corpus_gets_a_small_vocabulary(tmp_path, records):
    assert re.search(r"vocabulary of only \d+ pieces", prepare(tmp_path, records[:30]).ok().err)


@pytest.mark.parametrize("size", [1, 50])
def test_too_small_a_vocabulary_names_a_size_that_works(tmp_path, records, size):
    outcome = prepare(tmp_path, records[:30], "--vocab-size", size).refused("--vocab-size")
    prepare(tmp_path, records[:30], "--vocab-size", re.findall(r"\d+", outcome.err)[-1]).ok()


def test_long_documents_are_cut_and_counted(tmp_path, records, stock):
    def row(length):
        return {"doc_zh": " ".join(["the"] * length), "summary_en": "bridge", "summary_zh": "port"}

    flags = (
        "--valid",
        write_jsonl(tmp_path / "valid.jsonl", [row(1)]),
        "--max-source-length",
        64,
        "--no-text-check",
    )
    outcome = prepare(tmp_path, map(row, (63, 64, 500)), "--teacher", stock.checkpoint, *flags).ok()
    assert "train doc_zh: 2 of 3 rows are truncated to 64 pieces" in outcome.err
    # Like the limit, a length counts the end mark.
    assert "median length 65 pieces, 95th percentile 501, longest 501; unknown: 0 of" in outcome.err
    assert [len(text.split()) for text in stored(tmp_path / "data")["document"]] == [63, 63, 63]
    counts = json.loads((tmp_path / "data/manifest.json").read_text())["counts"]
    assert counts["train"]["doc_zh"]["truncated"] == 2


def test_preparing_twice(tmp_path, records):
    prepare(tmp_path, records[:30]).ok()
    first = snapshot(tmp_path / "data")
    prepare(tmp_path, records[30:60]).refused("--overwrite")
    prepare(tmp_path, records[30:60], "--overwrite", "--vocab-size", 9).refused("--vocab-size")
    assert snapshot(tmp_path / "data") == first
    prepare(tmp_path, records[:30], "--overwrite").ok()
    assert snapshot(tmp_path / "data") == first
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "train.jsonl"]


def test_a_folder_of_the_users_own_is_never_replaced(tmp_path, records):
    (tmp_path / "data").mkdir()
    own = write_lines(tmp_path / "data/manifest.json", ['{"mine": true}'])
    prepare(tmp_path, records[:30], "--overwrite").refused("Choose another --out")
    assert own.read_text() == '{"mine": true}\n'


def test_an_existing_teachers_vocabulary_is_used(tmp_path, records, teacher, data):
    prepare(tmp_path, records[70:], "--teacher", teacher).ok()
    assert DataFolder.open(tmp_path / "data").codecs == DataFolder.open(data).codecs
    distil(tmp_path / "data", tmp_path / "student", teacher).ok()


def test_a_vocabulary_that_cannot_spell_the_text_is_refused(tmp_path, records, stock):
    prepare(tmp_path, records, "--teacher", stock.checkpoint).refused("doc_zh", "not in the given")


def test_missing_files_and_columns(tmp_path, records):
    prepare(tmp_path, without(records, "summary_en")).refused("train.jsonl", "no column summary_en")
    prepare(tmp_path, records, "--valid", tmp_path / "absent.jsonl").refused("absent.jsonl")
    prepare(tmp_path, records, "--valid", tmp_path / "absent").refused("absent.doc_zh")
    prepare(tmp_path, records, "--column", "doc_zh=body").refused("no column body", "doc_zh")
    prepare(tmp_path, records, "--column", "doc=body").refused("--column doc ")
    prepare(tmp_path, records[:1]).refused("too few rows", "--valid")
    write_lines(tmp_path / "v.doc_zh", "abc"), write_lines(tmp_path / "v.summary_en", "abcde")
    outcome = prepare(tmp_path, records, "--valid", tmp_path / "v")
    outcome.refused("v.doc_zh has 3", "v.summary_en has 5")
    assert not (tmp_path / "data").exists()
