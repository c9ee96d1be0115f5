"""The wheel, in a new environment that is outside the checkout and not activated."""

import re
import shlex
import shutil
import sysconfig
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest

from spreadsheets import load, save
from support import ROOT, TOY, executable, write_lines

OFFLINE = ("--no-index", "--no-build-isolation")


def environment(folder):
    """It borrows the libraries of this one, which spares minutes, but not its fairseq_cls."""
    venv.create(folder)
    (site,) = folder.glob("lib/*/site-packages")
    write_lines(site / "libraries.pth", [sysconfig.get_path("purelib")])
    return SimpleNamespace(bin=folder / "bin", site=site, pip=(folder / "bin/python", "-m", "pip"))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in ("fairseq_cls", "files2rouge"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def installed(tmp_path_factory, source):
    made = environment(folder := tmp_path_factory.mktemp("my environment"))
    executable(*made.pip, "wheel", *OFFLINE, "--no-deps", source, "--wheel-dir", folder).ok()
    executable(*made.pip, "install", *OFFLINE, "--no-deps", "-I", *folder.glob("*.whl")).ok()
    return made


@pytest.fixture
def program(installed, tmp_path):
    def run(name, *arguments):
        bare = {"PATH": "", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
        return executable(installed.bin / name, *arguments, cwd=tmp_path, env=bare).ok()

    return run


def test_the_wheel_scores_with_no_perl_and_no_set_up(program, installed, tmp_path):
    assert Path(program("fairseq-cls", "user-dir").out.strip()).parent == installed.site
    text = write_lines(tmp_path / "text.txt", ["ferry fares rise"])
    assert "Average_F: 1.00000" in program("files2rouge", text, text).out
    flags = ("--lang", "en", "--summaries", text, "--references", text)
    assert "100.00" in program("fairseq-cls", "score", *flags).out


def test_the_walk_through_from_a_spreadsheet(program, installed, tmp_path, records):
    header = ["Article", "Headline", "English headline"]
    rows = [[record[name] for name in ("doc_zh", "summary_zh", "summary_en")] for record in records]
    save(tmp_path / "archive.xlsx", [header, *rows[:40]])
    save(tmp_path / "today.xlsx", [header[:1], *(row[:1] for row in rows[40:43])])
    page = (ROOT / "examples/own-spreadsheet/README.md").read_text(encoding="utf-8")
    commands = re.findall("^fairseq-cls .*", page.replace("\\\n", " "), re.MULTILINE)
    for words in map(shlex.split, commands):
        outcome = program(*words, *((*TOY, "--backbone=none") if words[1] == "run" else ()))
        if words[1] == "run" and "--dry-run" not in words:
            assert shlex.quote(str(installed.bin / "fairseq-cls")) in outcome.out  # to try next
    table = load(tmp_path / "today-summarized.xlsx")
    assert table[0] == ["Article", "summary_en"]
    assert [row[0] for row in table[1:]] == [row[0] for row in rows[40:43]]
    assert all(row[1] for row in table)


def test_help_waits_for_no_large_library(program, installed):
    imports = program("python", "-X", "importtime", installed.bin / "fairseq-cls", "run", "-h").err
    loaded = set(re.findall(r"\| +(\w+)$", imports, re.MULTILINE))
    assert "fairseq_cls" in loaded
    assert not loaded & {"torch", "fairseq", "matplotlib", "openpyxl", "pyarrow", "scipy", "jieba"}


def test_a_users_own_fairseq_is_not_overwritten(tmp_path, source, monkeypatch):
    made = environment(tmp_path)
    (theirs := made.site / "fairseq-0.12.2.dist-info").mkdir()
    write_lines(theirs / "METADATA", ["Metadata-Version: 2.1", "Name: fairseq", "Version: 0.12.2"])
    outcome = executable(*made.pip, "install", *OFFLINE, source)
    assert outcome.code
    assert "FAIRSEQ_CLS_OWN_FAIRSEQ=1" in outcome.err
    monkeypatch.setenv("FAIRSEQ_CLS_OWN_FAIRSEQ", "1")
    executable(*made.pip, "install", *OFFLINE, "--no-deps", "--dry-run", source).ok()
