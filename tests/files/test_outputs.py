"""A command replaces or deletes only what this product wrote, and never an input."""

import json
import os
import random
import shutil
import stat
from pathlib import Path

import pytest

from fairseq_cls import Summarizer, UserError
from fairseq_cls.cli.files2rouge import main as files2rouge
from fairseq_cls.files.outputs import OutputFolder
from fairseq_cls.files.storage import checksums
from support import LANGS, ROOT, TOY, built, cli, results, same_weights, write_jsonl, write_lines

STORED = ROOT / "tests/stored"
MODEL, ROWS = STORED / "v1/model", STORED / "v1/rows.jsonl"
NAMES = ("README.md", ".git/HEAD", "notes/a.txt", "checkpoint_best_mine.pt", "dict.mine.txt")
NAMES += ("test.mine.txt", "more.jsonl", "steps/mine/a.txt", "x.partial", ".hidden")


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def commands(files, parallel, teacher, tmp_path):
    """Each command that writes, for an output folder and in two variants."""
    text = write_lines(tmp_path / "text.txt", ["the ferry is late", "fares rise"])
    lcsts = ["<doc id=1>", "<summary>", "甲", "</summary>", "<short_text>", "乙", "</short_text>"]
    write_lines(tmp_path / "PART_I.txt", [*lcsts, "</doc>"])
    test = ("--test", files.test)
    corpus = (*LANGS, "--train", files.train, "--valid", files.valid)
    translator = tmp_path / "translator"
    cli("export", teacher, "--out", translator, "--source-lang", "en").ok()
    given = ("--teacher", teacher, "--max-update", 1)

    def command(name, out, other):
        replacing = ("--out", out, "--overwrite")
        return {
            "demo": ("demo", "--out", out, "--seed", 1 + other),
            "prepare": ("prepare", *corpus, *test * (not other), "--teacher", MODEL, *replacing),
            "export": ("export", STORED / f"v{1 if other else 3}/checkpoint.pt", *replacing),
            "backtranslate": (
                *("backtranslate", *LANGS, "--train", files.valid, "--vocab-size", 400 + other),
                *("--translator", translator, *replacing),
            ),
            "run": (
                *("run", "monolingual", *corpus, *test * (not other), *given, "--out", out),
                *("--set", f"decoding.max-length={2 + other}"),
            ),
            "report": ("report", out),
            "convert": ("convert", "lcsts", tmp_path / "PART_I.txt", "--out", out),
            "sheets": (
                *("sheets", "best-worst", "--systems", f"a={text}", f"b={text}"),
                *("--documents", text, "--seed", 1 + other, "--out", out),
            ),
            "summarize": ("summarize", MODEL, ROWS, "--output", out / f"{other}.xlsx"),
            "relay": (
                *("relay", STORED / "v1/back-translated", "--output", out / f"{other}.svg"),
                *("--teacher", STORED / "v1/back-translated/model", "--student", MODEL),
            ),
            "files2rouge": (text, text, "--saveto", out / f"{other}.txt"),
        }[name]

    def run(name, out, other=False):
        options = {"program": files2rouge} if name == "files2rouge" else {}
        return cli(*command(name, out, int(other)), **options)

    return run


FOLDERS = ("demo", "prepare", "export", "backtranslate", "run", "report", "convert", "sheets")


@pytest.mark.parametrize("name", [*FOLDERS, "summarize", "files2rouge"])
def test_foreign_files_survive_every_command(commands, tmp_path, name):
    """They lie beside ours, inside ours, under our names, and as our files with an edit."""
    first, generator, succeeded = tmp_path / "first", random.Random(name), 0
    commands("run" if name == "report" else name, first).ok()
    for attempt in range(4):
        out = shutil.copytree(first, tmp_path / str(attempt))
        ours = sorted(
            p for p in files_under(out) if not {"steps", ".lock"} & {*p.parts} and p.name[0] != "."
        )
        folders = sorted(path for path in [out, *out.rglob("*")] if path.is_dir())
        places = [generator.choice(folders) / generator.choice(NAMES) for _ in range(12)]
        places += [Path(f"{out}.partial", each) for each in generator.sample(NAMES, 3)]
        if attempt % 2 and name in FOLDERS:
            places += generator.sample([p for p in ours if p.name != "results.json"], 1)
        if attempt == 3 and name in FOLDERS:
            for path in {*out.rglob(".fairseq-cls-*"), *out.glob("*.json")}:
                path.unlink()  # so that nothing says whose the files are
            places += [path for path in ours if path.exists()]
        foreign = {path: f"mine {generator.random()}".encode() for path in places}
        for path, content in foreign.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        outcome = commands(name, out, other=True)
        succeeded += not outcome.code
        assert not outcome.code or outcome.refused(out)
        assert foreign.items() <= files_under(tmp_path).items()
    assert succeeded >= (0 if name in ("convert", "sheets") else 2)


def test_every_command_with_an_output_is_in_that_test():
    from fairseq_cls.cli import _COMMANDS

    sources = {m.__name__.rpartition(".")[2]: Path(m.__file__).read_text() for m in _COMMANDS}
    writing = {name for name, text in sources.items() if '"--out' in text}
    assert writing - {*FOLDERS, "summarize"} == {"relay"}  # which is below


def test_a_picture_never_replaces_its_font(tmp_path):
    font = write_lines(tmp_path / "font.svg", ["mine"])
    cli("relay", STORED / "v1/run", "--font", font, "--output", font).refused("is an input file")
    assert font.read_text() == "mine\n"


@pytest.fixture
def run(files, teacher, tmp_path):
    def command(*flags):
        corpus = (*LANGS, "--train", files.train, "--valid", files.valid, "--teacher", teacher)
        return cli("run", "ncls", *corpus, *TOY, "--out", tmp_path / "run", *flags)

    return command


def test_a_model_whose_steps_were_deleted_stays_where_the_message_says(run, tmp_path):
    run().ok()
    old = shutil.copytree(tmp_path / "run/ncls/model", tmp_path / "old")
    shutil.rmtree(tmp_path / "run/steps")
    kept = Path(run("--seed", 2).ok().err.partition("which stays in ")[2].splitlines()[0])
    assert checksums(kept) == checksums(old)
    assert not same_weights(kept, tmp_path / "run/ncls/model")


def test_a_repeat_keeps_the_users_files_and_the_scores_of_its_model(run, files, tmp_path):
    run("--test", files.test, "--seeds", 1, 2).ok()
    (model := tmp_path / "run/ncls/seed=1/model/.git").mkdir()
    write_lines(model / "HEAD", ["mine"])
    write_lines(model.with_name("README.md"), ["mine"])
    before = files_under(tmp_path / "run")
    assert built(run("--seeds", 1, 2)) == []
    assert files_under(tmp_path / "run").keys() == before.keys()
    after = json.loads((tmp_path / "run/results.json").read_bytes())
    assert "--test" not in after["commands"]["ncls/seed=1"]
    assert after | {"commands": 0} == json.loads(before[tmp_path / "run/results.json"]) | {
        "commands": 0
    }
    assert "test" in after["over_seeds"]["ncls"]
    run("--seeds", 1, 2).ok()  # by now the card is in no record
    assert model.with_name("README.md").read_text() == "mine\n"


def test_an_edited_card_stays_and_is_named_when_its_model_changes(run, tmp_path):
    run().ok()
    card = write_lines(tmp_path / "run/ncls/model/README.md", ["mine"])
    assert "is yours" not in run().ok().err
    assert f"{card} is yours, and is kept" in run("--seed", 2).ok().err
    assert card.read_text() == "mine\n"
    card.unlink()
    run("--seed", 2).ok()
    assert "ROUGE" in card.read_text()


def test_another_model_takes_the_old_ones_test_summaries_away(run, files, tmp_path):
    run("--test", files.test).ok()
    run("--seed", 2).ok()
    assert "test" not in results(tmp_path / "run")["ncls"]
    assert not list(tmp_path.glob("run/ncls/test.*"))


def test_a_run_refuses_before_any_step_to_replace_a_page_or_an_input(files, tmp_path, records):
    def command(*flags):
        return cli("run", "ncls", *LANGS, "--train", files.train, "--out", tmp_path, *flags)

    page = write_lines(tmp_path / "report.html", ["mine"])
    command().refused(page, "was not written by fairseq-cls")
    (tmp_path / "ncls").mkdir()
    test = write_jsonl(tmp_path / "ncls/test.jsonl", records[90:])
    command("--test", test, "--no-report").refused(test, "is an input")
    assert files_under(tmp_path).keys() == {page, test}


def test_a_run_never_replaces_the_model_that_it_starts_from(run, tmp_path):
    run().ok()
    run("--start-from", tmp_path / "run/ncls/model").refused("ncls/model", "is an input")


@pytest.mark.parametrize("released", [False, True])
def test_overwriting_a_data_folder_spares_its_input_and_checkpoints(files, tmp_path, released):
    data, flags = tmp_path / "data", (*LANGS, "--teacher", MODEL, "--valid", files.valid)
    if released:
        shutil.copytree(STORED / "v1/data", data)
    else:
        cli("prepare", *flags, "--train", ROWS, "--test", files.test, "--out", data).ok()
    (data / "checkpoints").mkdir()
    own = [shutil.copy(files.train, data / "more.jsonl"), shutil.copy(ROWS, data / "checkpoints")]
    cli("prepare", *flags, "--train", own[0], "--out", data, "--overwrite").ok()
    cli("prepare", *flags, "--train", own[0], "--out", fresh := tmp_path / "fresh").ok()
    assert checksums(data).items() > checksums(fresh).items()
    assert checksums(data).keys() - checksums(fresh) == {"more.jsonl", "checkpoints/rows.jsonl"}


@pytest.mark.parametrize("old", ["v1/model", "v2/pipeline", "v3/model"])
def test_overwriting_a_released_model_folder_spares_its_checkpoint(tmp_path, old):
    folder = shutil.copytree(STORED / old, tmp_path / "model")
    checkpoint = shutil.copy(STORED / "v2/checkpoint.pt", folder)
    cli("export", checkpoint, "--out", folder, "--overwrite").ok()
    cli("export", checkpoint, "--out", tmp_path / "fresh").ok()
    assert checksums(folder).keys() == {"checkpoint.pt", *checksums(tmp_path / "fresh")}
    assert not [path for path in folder.iterdir() if path.is_dir()]


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_summaries_never_replace_a_file_of_the_model(tmp_path, link):
    model = shutil.copytree(MODEL, tmp_path / "model")
    output = model / "config.json"
    if link:
        link(output := tmp_path / "link.txt", model / "config.json")
    outcome = cli("summarize", model, ROWS, "--output", output)
    assert link is Path.hardlink_to or outcome.refused("is an input file")
    assert Summarizer.load(model).target_lang == "en"


def test_a_file_that_is_replaced_stays_private(tmp_path):
    def mode(path):
        return stat.S_IMODE(path.stat().st_mode)

    (output := write_lines(tmp_path / "out.txt", ["old"])).chmod(0o600)
    cli("summarize", MODEL, ROWS, "--output", output).ok()
    assert (mode(output), output.read_text().count("\n")) == (0o600, 6)
    output.chmod(0o400)
    cli("summarize", MODEL, ROWS, "--output", output).refused("read-only")
    cli("export", STORED / "v1/checkpoint.pt", "--out", model := tmp_path / "model").ok()
    (model / "model.safetensors").chmod(0o600)
    cli("export", STORED / "v2/checkpoint.pt", "--out", model, "--overwrite").ok()
    assert mode(model / "model.safetensors") == 0o600


def test_the_demo_keeps_rows_that_were_added_to_it(tmp_path):
    cli("demo", "--out", tmp_path).ok()
    with (tmp_path / "train.jsonl").open("a") as stream:
        stream.write('{"doc_zh": "mine"}\n')
    before = files_under(tmp_path)
    cli("demo", "--out", tmp_path).refused("train.jsonl has changed")
    assert files_under(tmp_path) == before


@pytest.mark.parametrize("calls", range(7))
def test_wherever_a_replacement_stops_nothing_is_mixed_and_it_can_be_repeated(
    tmp_path, monkeypatch, calls
):
    def write(text):
        with OutputFolder(tmp_path, "test").writing() as draft:
            for name in ("a", "b", text):
                write_lines(draft / name, [text])

    def limited(change):
        def call(*arguments, **options):
            if (left := next(budget, None)) is None:
                raise KeyboardInterrupt(left)
            return change(*arguments, **options)

        return call

    write("old")
    budget = iter(range(calls))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        for name in ("rename", "replace"):
            patch.setattr(os, name, limited(getattr(os, name)))
        patch.setattr(Path, "unlink", limited(Path.unlink))
        write("new")
    assert len(set(checksums(tmp_path).values())) <= 1
    write("last")
    assert checksums(tmp_path).keys() == {"a", "b", "last"}


def test_a_record_cannot_name_a_file_outside_its_folder(tmp_path):
    outside = write_lines(tmp_path / "mine.txt", ["mine"])
    folder = OutputFolder(tmp_path / "out", "test")
    with folder.writing() as draft:
        write_lines(draft / "a", ["mine"])
    record = tmp_path / "out/.fairseq-cls-test.json"
    record.write_text(record.read_text().replace('"a"', '"../mine.txt"'))
    with folder.writing():
        pass
    assert outside.exists()
    with pytest.raises(UserError, match="not written by"):
        folder.check("a")
